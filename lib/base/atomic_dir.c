#include "base/atomic_dir.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* Returns true if nothing is at `path`, or if an empty folder is there and `allow_empty` is set. */
static bool is_available(const char *path, bool allow_empty)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    DIR *folder = allow_empty && S_ISDIR(status.st_mode) ? opendir(path) : NULL;
    if (!folder)
        return false;
    int names = 0;
    for (struct dirent *entry; !names && (entry = readdir(folder));)
        names += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(folder);
    return !names;
}

bool atomic_dir_begin(struct atomic_dir *dir, const char *path, const char *suffix, struct error *err)
{
    struct stat status;
    dir->path = path_without_end_slash(path);
    dir->hidden = path_hidden_sibling(dir->path, suffix);
    if (lstat(dir->hidden, &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(err, "%s: not a folder", dir->hidden);
    if ((dir->lock = folder_lock(dir->hidden, path, err)) >= 0)
        dir->folder = xformat("%s/model", dir->hidden);
    /* Check after locking, because the lock's previous holder may have just created the folder. */
    if (!is_available(dir->path, dir->may_replace_empty))
        return fail(err, "%s exists already; remove it, or give another --out", path);
    return dir->folder && folder_remove(dir->folder, err) && folder_create(dir->folder, err);
}

bool atomic_dir_commit(struct atomic_dir *dir, struct error *err)
{
    return rename(dir->folder, dir->path) == 0 || fail(err, "%s: %m", dir->path);
}

void atomic_dir_end(struct atomic_dir *dir)
{
    if (dir->folder) {
        folder_remove(dir->folder, &(struct error){0});
        rmdir(dir->hidden);
        close(dir->lock);
    }
    free(dir->folder);
    free(dir->path);
    free(dir->hidden);
}
