/* SHA-256 checksums, and fingerprints.
 *
 * A fingerprint is a short hash of the settings behind a result, such as a record's teacher_id or player_id.
 * Programs compare fingerprints to decide whether results may be pooled, reused or resumed. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { SHA256_DIGITS = 64 };

struct sha256 {
    char hex[SHA256_DIGITS + 1]; /* in lower case */
};

struct fingerprint {
    char hex[13]; /* the first twelve digits of a SHA-256 */
};

/* Incremental hashing: begin, add bytes any number of times, then end. Both ending functions free the digest.
 * digest_end_with_file first adds the contents of a file. */
struct digest;
struct digest *digest_begin(void);
void digest_add(struct digest *digest, const void *bytes, size_t length);
struct sha256 digest_end(struct digest *digest);
bool digest_end_with_file(struct digest *digest, const char *path, struct sha256 *sum, struct error *err);

/* Begins a digest that computes git's object id for a file of `size` bytes. The result is a SHA-1, so it
 * fills only the first forty digits of the struct sha256. */
struct digest *digest_begin_git_blob(long size);

struct sha256 sha256_of(const void *bytes, size_t length);
bool sha256_of_file(const char *path, struct sha256 *sum, struct error *err);

/* `description` must list everything that could change a result, and nothing else. Fingerprints are stored in
 * users' files, so rewording a description makes old results look different from new ones. */
struct fingerprint fingerprint_of(const char *description);

/* Returns whether `text` is exactly `digits` lower-case hexadecimal digits. */
bool is_hex(const char *text, int digits);
