#include "stream/manifest.h"

#include <gnu/libc-version.h>
#include <openssl/crypto.h>
#include <utf8proc.h>
#include <zstd.h>

#include "base/emit.h"
#include "base/file.h"
#include "base/memory.h"
#include "version.h"

bool manifest_may_replace(const char *path, struct error *err)
{
    if (!file_has_content(path))
        return true;
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(err, "%s: %m", path);
    int matched = 0; /* check the first key before parsing, since an unrelated file may be huge */
    bool ours = fscanf(file, " { \"manifest_version\"%n", &matched) == 0 && matched;
    fclose(file);
    struct json_doc doc = {0};
    ours = ours && json_load(&doc, path, &(struct error){0});
    json_free(&doc);
    return ours || fail(err, "%s is not a manifest, and --manifest would replace it", path);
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
    str_printf(&out, ",%s\n", facts + 1); /* skips the opening brace; the closing brace ends the manifest */
    bool ok = manifest_may_replace(path, err) && file_write(path, out.data, out.length, err);
    str_free(&out);
    return ok;
}
