/* A model's folder may be somebody else's work. A pipe or a device in it must not keep us waiting, and a link
 * in it must not bring in a file of the user's unseen. */
#pragma once

#include "base/error.h"

/* Is the file absent, or one that belongs to the folder? A link may lead within the folder; from a snapshot
 * of the hub's cache, to its repository's blobs or that cache's shared ones; or, in a folder of links, under
 * where that of `config` leads. For a file that is copied. */
bool untrusted_file_check_inside(const char *folder, const char *config, const char *name, struct error *err);

/* Is it absent, or a plain file? For one that is only parsed. People link weights in from other disks, so one
 * that does not belong is named in a note, and read. */
bool untrusted_file_check(const char *folder, const char *config, const char *name, struct error *err);

/* The same for each of some names, which end with NULL. The first is the config. */
bool untrusted_files_check(const char *folder, const char *const *names, struct error *err);
