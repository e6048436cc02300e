#include "base/untrusted_file.h"

#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/memory.h"

/* Follows every link. */
static bool resolve(const char *folder, const char *name, char real[static PATH_MAX])
{
    char *path = xformat("%s/%s", folder, name);
    bool found = realpath(path, real);
    free(path);
    return found;
}

static bool is_under(const char *file, const char *folder, const char *inner)
{
    size_t length = strlen(folder);
    return !strncmp(file, folder, length) && !strncmp(file + length, inner, strlen(inner));
}

/* huggingface_hub keeps one copy of a file that several repositories have, as CACHE/blobs/XX/HASH, where XX
 * begins the hash. A marker file says that the folder is that store. */
static bool is_shared_blob(const char *file, const char *cache)
{
    const char *hash = strrchr(file, '/') + 1;
    char *expected = xformat("%s/blobs/%.2s/%s", cache, hash, hash);
    bool is_blob = is_hex(hash, SHA256_DIGITS) && !strcmp(file, expected);
    free(expected);
    return is_blob && file_exists_in(cache, "blobs/.huggingface-shared-blobs");
}

static bool is_at_home(const char *file, const char *folder, const char *config)
{
    char home[PATH_MAX], beside[PATH_MAX];
    if (!realpath(folder, home))
        return false;
    if (is_under(file, home, "/") ||
        (resolve(folder, config, beside) && is_under(file, dirname(beside), "/")))
        return true;
    char *parent = dirname(home);
    if (strcmp(basename(parent), "snapshots") != 0)
        return false;
    char *repository = dirname(parent);
    return is_under(file, repository, "/blobs/") || is_shared_blob(file, dirname(repository));
}

bool untrusted_file_check_inside(const char *folder, const char *config, const char *name, struct error *err)
{
    char file[PATH_MAX];
    return !resolve(folder, name, file) || is_at_home(file, folder, config) ||
           fail(err, "%s/%s is a link out of the model's folder, to %s", folder, name, file);
}

bool untrusted_file_check(const char *folder, const char *config, const char *name, struct error *err)
{
    char *path = xformat("%s/%s", folder, name);
    struct stat status;
    struct error stray = {0};
    bool ok =
        stat(path, &status) != 0 || S_ISREG(status.st_mode) || fail(err, "%s is not a plain file", path);
    if (ok && !untrusted_file_check_inside(folder, config, name, &stray))
        note("%s", stray.message);
    free(path);
    return ok;
}

bool untrusted_files_check(const char *folder, const char *const *names, struct error *err)
{
    for (const char *const *name = names; *name; name++)
        if (!untrusted_file_check(folder, *names, *name, err))
            return false;
    return true;
}
