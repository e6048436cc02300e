#include "base/draft.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

bool draft_begin(struct draft *draft, const char *place, const char *doing, struct error *err)
{
    draft->place = xstrdup(place);
    for (size_t length = strlen(place); length > 1 && place[length - 1] == '/';)
        draft->place[--length] = '\0';
    if (lstat(draft->place, &(struct stat){0}) == 0)
        return fail(err, "%s exists already; remove it, or give another --out", place);
    const char *slash = strrchr(draft->place, '/'), *name = slash ? slash + 1 : draft->place;
    draft->hidden = xformat("%.*s.%s.%s", (int)(name - draft->place), draft->place, name, doing);
    if (!folder_create(draft->hidden, err))
        return false;
    if ((draft->lock = open(draft->hidden, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return fail(err, "%s: %m", draft->hidden);
    if (flock(draft->lock, LOCK_EX | LOCK_NB) != 0) {
        error_set(err, "%s: cannot lock it, so another run may be writing it: %m", place);
        close(draft->lock);
        return false;
    }
    draft->folder = xformat("%s/model", draft->hidden);
    return folder_remove(draft->folder, err) && folder_create(draft->folder, err);
}

bool draft_commit(struct draft *draft, struct error *err)
{
    return rename(draft->folder, draft->place) == 0 || fail(err, "%s: %m", draft->place);
}

void draft_end(struct draft *draft)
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
