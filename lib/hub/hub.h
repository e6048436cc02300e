/* One commit of a repository on the Hugging Face hub, kept in the cache that huggingface_hub uses:
 *
 *   models--OWNER--NAME/refs/REVISION              the commit that a branch or tag was resolved to
 *                       blobs/ETAG                 a file's bytes, named by their checksum
 *                       snapshots/COMMIT/FILE      a link to its blob
 *                       .no_exist/COMMIT/FILE      marks a file that the commit lacks
 *   .locks/models--OWNER--NAME/ETAG.lock           held while a blob is downloaded
 *
 * What is cached costs no request, so a revision stays at the commit that it first resolved to. */
#pragma once

#include "hub/hub_http.h"

struct hub_repo;

bool is_hub_name(const char *name); /* of the form OWNER/NAME, or NAME */
char *hub_cache(void);              /* its folder, which may not exist yet; to be freed */

/* `name` is a hub name, and is borrowed. The revision is resolved by asking for `first_file`. */
struct hub_repo *hub_open(const char *name, const char *revision, const char *first_file, struct error *err);
void hub_close(struct hub_repo *repo); /* NULL is fine */

const char *hub_commit(const struct hub_repo *repo);
const char *hub_folder(const struct hub_repo *repo); /* the snapshot */

/* Puts the file, whose name has no folder in it, into the snapshot. Offline, what is not cached is absent. */
enum hub_outcome hub_fetch(struct hub_repo *repo, const char *name, struct error *err);

/* The same for a file that the commit may lack. It fails if neither the cache nor the hub can tell. */
bool hub_fetch_if_present(struct hub_repo *repo, const char *name, struct error *err);

/* The same for a file that a model can do without: neither its absence nor the network's is a failure. */
bool hub_fetch_optional(struct hub_repo *repo, const char *name, struct error *err);
