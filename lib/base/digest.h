/* SHA-256, and the short fingerprints that records carry. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { SHA256_DIGITS = 64 };

struct sha256 {
    char hex[SHA256_DIGITS + 1];
};

struct fingerprint {
    char hex[13]; /* the first twelve digits of a SHA-256 */
};

struct digest;
struct digest *digest_begin(void);
void digest_add(struct digest *digest, const void *bytes, size_t length);
struct sha256 digest_end(struct digest *digest); /* frees it */
bool digest_end_with_file(struct digest *digest, const char *path, struct sha256 *sum, struct error *err);

/* Ends, after `size` bytes, in their id in git: forty digits of SHA-1. */
struct digest *digest_begin_git_blob(long size);

struct sha256 sha256_of(const void *bytes, size_t length);
bool sha256_of_file(const char *path, struct sha256 *sum, struct error *err);

/* `description` spells out everything that could change a result, and nothing else. */
struct fingerprint fingerprint_of(const char *description);

bool is_hex(const char *text, int digits); /* exactly that many lower-case hex digits */
