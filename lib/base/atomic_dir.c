#include "base/atomic_dir.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static bool is_free(const char *place, bool if_empty)
{
    struct stat status;
    if (lstat(place, &status) != 0)
        return true;
    DIR *folder = if_empty && S_ISDIR(status.st_mode) ? opendir(place) : NULL;
    if (!folder)
        return false;
    int names = 0;
    for (struct dirent *entry; !names && (entry = readdir(folder));)
        names += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(folder);
    return !names;
}

bool atomic_dir_begin(struct atomic_dir *draft, const char *place, const char *doing, struct error *err)
{
    struct stat status;
    draft->place = path_without_end_slash(place);
    draft->hidden = path_beside(draft->place, doing);
    if (lstat(draft->hidden, &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(err, "%s: not a folder", draft->hidden);
    if ((draft->lock = folder_lock(draft->hidden, place, err)) >= 0)
        draft->folder = xformat("%s/model", draft->hidden);
    if (!is_free(draft->place,
                 draft->over_empty)) /* only now, since the lock's last holder may have made it */
        return fail(err, "%s exists already; remove it, or give another --out", place);
    return draft->folder && folder_remove(draft->folder, err) && folder_create(draft->folder, err);
}

bool atomic_dir_commit(struct atomic_dir *draft, struct error *err)
{
    return rename(draft->folder, draft->place) == 0 || fail(err, "%s: %m", draft->place);
}

void atomic_dir_end(struct atomic_dir *draft)
{
    if (draft->folder) {
        folder_remove(draft->folder, &(struct error){0});
        rmdir(draft->hidden);
        close(draft->lock);
    }
    free(draft->folder);
    free(draft->place);
    free(draft->hidden);
}
