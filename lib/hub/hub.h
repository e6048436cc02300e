/* Downloads the files of one commit of a Hugging Face repository into the cache that Python's huggingface_hub
 * uses, so that both programs share their downloads. The cache's layout is:
 *
 *   models--OWNER--NAME/refs/REVISION              the commit that a branch or tag was resolved to
 *                       blobs/ETAG                 a file's bytes, named by their checksum
 *                       blobs/ETAG.incomplete      an unfinished download, which the next run resumes
 *                       snapshots/COMMIT/FILE      a symbolic link to the file's blob
 *                       .no_exist/COMMIT/FILE      marks a file that the commit lacks
 *   .locks/models--OWNER--NAME/ETAG.lock           lets one process download a blob while the others wait
 *
 * A blob gets its name only after its checksum has been verified. Nothing that is cached is requested again,
 * so a branch stays at the commit that it first resolved to. */
#pragma once

#include "hub/hub_http.h"

struct hub_repo;

/* Tells whether `name` has the form OWNER/NAME or NAME, and is safe to use in a path and a URL. */
bool is_hub_name(const char *name);

/* Returns the path of the cache, which may not exist yet. The caller frees the path. */
char *hub_cache(void);

/* Resolves a branch, tag or commit of the repository `name`, which must pass is_hub_name and must outlive the
 * result. If the cache does not know the revision, a HEAD request for `first_file` reveals its commit. */
struct hub_repo *hub_open(const char *name, const char *revision, const char *first_file, struct error *err);
void hub_close(struct hub_repo *repo); /* accepts NULL */

const char *hub_commit(const struct hub_repo *repo);
const char *hub_folder(const struct hub_repo *repo); /* snapshots/COMMIT, where fetched files appear */

/* Makes sure that a file is in hub_folder, by downloading it if necessary. `name` may not contain a slash.
 * Under HF_HUB_OFFLINE, a file that is not cached counts as HUB_ABSENT. */
enum hub_outcome hub_fetch(struct hub_repo *repo, const char *name, struct error *err);

/* Like hub_fetch, but also succeeds if the commit is known to lack the file. Fails if neither the cache nor
 * the hub can tell whether the file exists. */
bool hub_fetch_if_present(struct hub_repo *repo, const char *name, struct error *err);

/* Like hub_fetch_if_present, but also succeeds when offline or if the hub cannot be reached at all. This is
 * for a file that a model can do without. */
bool hub_fetch_optional(struct hub_repo *repo, const char *name, struct error *err);
