#include "base/manifest.h"

#include <gnu/libc-version.h>
#include <libgen.h>
#include <openssl/crypto.h>
#include <unistd.h>
#include <utf8proc.h>
#include <zstd.h>

#include "base/emit.h"
#include "base/file.h"
#include "base/memory.h"
#include "version.h"

bool manifest_check_path(const char *path, struct error *err)
{
    if (folder_exists(path))
        return fail(err, "%s: is a folder", path);
    char *copy = xstrdup(path);
    bool ok = access(file_exists(path) ? path : dirname(copy), W_OK) == 0 || fail(err, "%s: %m", path);
    free(copy);
    return ok;
}

bool manifest_write(const char *path, const struct command *command, const char *facts, struct error *err)
{
    struct str out = {0};
    emit_open(&out, NULL, '{');
    emit_long(&out, "manifest_version", MANIFEST_VERSION);
    emit_string(&out, "program", command->name);
    emit_string(&out, "version", VERSION);
    emit_string(&out, "commit", COMMIT);
    emit_open(&out, "libraries", '{');
    emit_string(&out, "compiler", __VERSION__);
    emit_string(&out, "glibc", gnu_get_libc_version());
    emit_string(&out, "libcrypto", OpenSSL_version(OPENSSL_VERSION_STRING));
    emit_string(&out, "utf8proc", utf8proc_version());
    emit_string(&out, "zstd", ZSTD_versionString());
    emit_close(&out, '}');
    emit_open(&out, "options", '{');
    options_emit(command->options, &out);
    emit_close(&out, '}');
    emit_open(&out, "files", '[');
    for (int i = 0; i < command->files.count; i++)
        emit_string(&out, NULL, command->files.items[i]);
    emit_close(&out, ']');
    emit_string(&out, "config_sha256", command->config ? command->config_sum.hex : NULL);
    emit_long(&out, "peak_memory_bytes", (long)memory_peak());
    str_printf(&out, ",%s\n", facts + 1);
    bool ok = file_write(path, out.data, out.length, err);
    str_free(&out);
    return ok;
}
