/* Checks on the files in a local model, adapter or checkpoint folder, which someone else may have made. There
 * are two risks. A FIFO or a device could block a read forever. A symbolic link could make a program read or
 * copy one of the user's private files without the user noticing.
 *
 * A file counts as inside the folder if, after following all links, it is in one of these places:
 *   - under the folder itself;
 *   - if the file named by `config`, such as config.json, is itself a link, under its target's folder;
 *   - if the folder is a snapshot in the Hugging Face cache, among its repository's or the cache's blobs.
 *
 * A missing file passes every check; the code that opens the file reports the error. */
#pragma once

#include "base/error.h"

/* For a file that will be copied to an output. Fails if FOLDER/NAME is not inside the folder. */
bool untrusted_file_check_inside(const char *folder, const char *config, const char *name, struct error *err);

/* For a file that will only be parsed. Fails if FOLDER/NAME is not a regular file. A file outside the folder
 * is accepted with a note, because people often link to weights on another disk. */
bool untrusted_file_check(const char *folder, const char *config, const char *name, struct error *err);

/* Calls untrusted_file_check on each name of a NULL-terminated list. The first name serves as `config`. */
bool untrusted_files_check(const char *folder, const char *const *names, struct error *err);
