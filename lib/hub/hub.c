#include "hub/hub.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/memory.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

struct hub_repo {
    const char *name;
    char commit[COMMIT_DIGITS + 1];
    char *root, *locks, *snapshot; /* the repository's folders in the cache */
    struct hub_client *client;     /* NULL until a request is needed */
};

/* Tells whether a relative path stays inside its folder: no component is empty or starts with a dot. */
static bool is_safe_path(const char *text)
{
    size_t length = strcspn(text, "/");
    return length && *text != '.' && (!text[length] || is_safe_path(text + length + 1));
}

bool is_hub_name(const char *name)
{
    return strlen(name) < 200 && !name[strspn(name, NAME_CHARACTERS "/")] && is_safe_path(name) &&
           strchr(name, '/') == strrchr(name, '/') && !strstr(name, "--");
}

static bool is_offline(void)
{
    return hub_flag("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE");
}

/* Gets a file's metadata from the hub, unless offline. Opens the client on first use. */
static enum hub_outcome get_metadata(struct hub_repo *repo, struct hub_file *file, struct error *err)
{
    if (is_offline()) {
        error_set(err, "not in the cache (%s), and HF_HUB_OFFLINE is on", repo->root);
        return HUB_ABSENT;
    }
    if (!repo->client && !(repo->client = hub_client_open(err)))
        return HUB_FAILED;
    return hub_get_metadata(repo->client, file, err);
}

static bool create_parent(const char *path, struct error *err)
{
    char *parent = xformat("%.*s", (int)(strrchr(path, '/') - path), path);
    bool ok = folder_create(parent, err);
    free(parent);
    return ok;
}

/* ---- Revisions ---- */

/* Returns false unless `commit` is a full commit hash. */
static bool set_commit(struct hub_repo *repo, const char *commit)
{
    if (!is_hex(commit, COMMIT_DIGITS))
        return false;
    memcpy(repo->commit, commit, sizeof repo->commit);
    repo->snapshot = xformat("%s/snapshots/%s", repo->root, commit);
    return true;
}

static bool read_ref(struct hub_repo *repo, const char *ref)
{
    struct str text = {0};
    bool ok = file_read_text(ref, &text, &(struct error){0});
    if (ok)
        text.data[strcspn(text.data, "\r\n")] = '\0';
    ok = ok && set_commit(repo, text.data);
    str_free(&text);
    return ok;
}

/* Takes the commit from the revision itself, else from refs/ in the cache, else from the hub. */
static bool resolve(struct hub_repo *repo, const char *revision, const char *first_file, struct error *err)
{
    if (strlen(revision) > 200 || !is_safe_path(revision))
        return fail(err, "'%s' is not a branch, tag or commit", revision);
    char *ref = xformat("%s/refs/%s", repo->root, revision);
    struct hub_file file = {.repo = repo->name, .revision = revision, .name = first_file};
    bool ok = set_commit(repo, revision) || read_ref(repo, ref);
    if (!ok && get_metadata(repo, &file, err) != HUB_FOUND)
        error_prefix(err, "%s at %s", file.name, revision);
    else if (!ok)
        ok = set_commit(repo, file.commit) && folder_create(repo->snapshot, err) && create_parent(ref, err) &&
             file_write(ref, repo->commit, COMMIT_DIGITS, err);
    free(ref);
    return ok;
}

char *hub_cache(void)
{
    return hub_path("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "hub");
}

struct hub_repo *hub_open(const char *name, const char *revision, const char *first_file, struct error *err)
{
    const char *slash = strchrnul(name, '/');
    char *cache = hub_cache();
    char *entry =
        xformat("models--%.*s%s%s", (int)(slash - name), name, *slash ? "--" : "", slash + !!*slash);
    struct hub_repo *repo = xcalloc(1, sizeof *repo);
    repo->name = name;
    repo->root = xformat("%s/%s", cache, entry);
    repo->locks = xformat("%s/.locks/%s", cache, entry);
    free(cache);
    free(entry);
    if (resolve(repo, revision, first_file, err))
        return repo;
    hub_close(repo);
    return NULL;
}

void hub_close(struct hub_repo *repo)
{
    if (!repo)
        return;
    hub_client_close(repo->client);
    free(repo->root);
    free(repo->locks);
    free(repo->snapshot);
    free(repo);
}

const char *hub_commit(const struct hub_repo *repo)
{
    return repo->commit;
}

const char *hub_folder(const struct hub_repo *repo)
{
    return repo->snapshot;
}

/* ---- Blobs ---- */

/* The ETag of a file in Git LFS is its SHA-256. That of a small file is its git blob id, which is the SHA-1
 * of a short header and its bytes. */
static bool verify_checksum(const char *path, const struct hub_file *file, struct error *err)
{
    struct digest *digest =
        is_hex(file->etag, SHA256_DIGITS) ? digest_begin() : digest_begin_git_blob(file->size);
    struct sha256 sum;
    return digest_end_with_file(digest, path, &sum, err) &&
           (!strcmp(sum.hex, file->etag) ||
            fail(err, "the download's checksum is %s, but the hub says %s", sum.hex, file->etag));
}

/* Downloads into `partial`, and renames that to `blob` if its checksum is right. An interrupted download is
 * kept for the next run. A file with the wrong checksum is deleted; if it was resumed, its older part may be
 * at fault, so it is downloaded once more from the start. */
static bool download(struct hub_repo *repo, const struct hub_file *file, const char *partial,
                     const char *blob, struct error *err)
{
    bool resumed = file_exists(partial);
    int fd = open(partial, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail(err, "%s: %m", partial);
    bool ok = hub_download(repo->client, file, fd, err) && (fsync(fd) == 0 || fail(err, "%s: %m", partial));
    close(fd);
    if (!ok)
        return false;
    struct error mismatch = {0};
    if (verify_checksum(partial, file, &mismatch))
        return rename(partial, blob) == 0 || fail(err, "%s: %m", blob);
    return unlink(partial) == 0 && resumed ? download(repo, file, partial, blob, err)
                                           : fail(err, "%s", mismatch.message);
}

static bool take_lock(int fd, const struct hub_file *file)
{
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    note("%s: waiting while another process fetches %s", file->repo, file->name);
    return flock(fd, LOCK_EX) == 0;
}

/* The blob is looked for only under the lock, since another process may have just downloaded it. */
static bool fetch_blob(struct hub_repo *repo, const struct hub_file *file, struct error *err)
{
    char *blob = xformat("%s/blobs/%s", repo->root, file->etag), *partial = xformat("%s.incomplete", blob);
    char *lock = xformat("%s/%s.lock", repo->locks, file->etag);
    bool ok = create_parent(blob, err) && create_parent(lock, err);
    int fd = ok ? open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    ok = ok && ((fd >= 0 && take_lock(fd, file)) || fail(err, "%s: %m", lock)) &&
         (file_exists(blob) || download(repo, file, partial, blob, err));
    if (fd >= 0)
        close(fd);
    free(blob);
    free(partial);
    free(lock);
    return ok;
}

static bool link_blob(const struct hub_file *file, const char *path, struct error *err)
{
    char *target = xformat("../../blobs/%s", file->etag);
    bool ok =
        create_parent(path, err) &&
        (symlink(target, path) == 0 || (errno == EEXIST && file_exists(path)) || fail(err, "%s: %m", path));
    free(target);
    return ok;
}

enum hub_outcome hub_fetch(struct hub_repo *repo, const char *name, struct error *err)
{
    char *path = xformat("%s/%s", repo->snapshot, name);
    enum hub_outcome outcome = HUB_FOUND;
    if (!file_exists(path)) {
        struct hub_file file = {.repo = repo->name, .revision = repo->commit, .name = name};
        outcome = get_metadata(repo, &file, err);
        if (outcome == HUB_FOUND && !(fetch_blob(repo, &file, err) && link_blob(&file, path, err)))
            outcome = HUB_FAILED;
    }
    if (outcome != HUB_FOUND)
        error_prefix(err, "%s", name);
    free(path);
    return outcome;
}

bool hub_fetch_if_present(struct hub_repo *repo, const char *name, struct error *err)
{
    char *marker = xformat("%s/.no_exist/%s/%s", repo->root, repo->commit, name);
    struct error cause = {0};
    enum hub_outcome outcome = file_exists(marker) ? HUB_FOUND : hub_fetch(repo, name, &cause);
    bool hub_lacks_it = outcome == HUB_ABSENT && !is_offline();
    if (hub_lacks_it && create_parent(marker, &cause)) /* the marker saves the next run a request */
        file_write(marker, "", 0, &cause);
    free(marker);
    return outcome == HUB_FOUND || hub_lacks_it || fail(err, "%s", cause.message);
}

bool hub_fetch_optional(struct hub_repo *repo, const char *name, struct error *err)
{
    struct error cause = {0};
    if (is_offline() || hub_fetch_if_present(repo, name, &cause))
        return true;
    if (hub_has_answered(repo->client))
        return fail(err, "%s", cause.message);
    note("%s: %s; going on without it", repo->name, cause.message);
    return true;
}
