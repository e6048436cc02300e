#include "base/digest.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

/* struct digest is never defined: a pointer to one is really an OpenSSL EVP_MD_CTX. */
static struct digest *begin(const EVP_MD *kind)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || !EVP_DigestInit_ex(context, kind, NULL))
        die("libcrypto has no %s", EVP_MD_name(kind));
    return (struct digest *)context;
}

struct digest *digest_begin(void)
{
    return begin(EVP_sha256());
}

/* Git hashes "blob SIZE" and a NUL, and then the contents. */
struct digest *digest_begin_git_blob(long size)
{
    char header[32];
    struct digest *digest = begin(EVP_sha1());
    digest_add(digest, header, snprintf(header, sizeof header, "blob %ld", size) + 1);
    return digest;
}

void digest_add(struct digest *digest, const void *bytes, size_t length)
{
    EVP_DigestUpdate((EVP_MD_CTX *)digest, bytes, length);
}

struct sha256 digest_end(struct digest *digest)
{
    unsigned char bytes[32];
    unsigned length = 0;
    EVP_DigestFinal_ex((EVP_MD_CTX *)digest, bytes, &length);
    EVP_MD_CTX_free((EVP_MD_CTX *)digest);
    struct sha256 sum = {0};
    for (unsigned i = 0; i < 2 * length; i++)
        sum.hex[i] = "0123456789abcdef"[i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4];
    return sum;
}

struct sha256 sha256_of(const void *bytes, size_t length)
{
    struct digest *digest = digest_begin();
    digest_add(digest, bytes, length);
    return digest_end(digest);
}

bool digest_end_with_file(struct digest *digest, const char *path, struct sha256 *sum, struct error *err)
{
    FILE *file = fopen(path, "re");
    char block[1 << 16];
    for (size_t length; file && (length = fread(block, 1, sizeof block, file));)
        digest_add(digest, block, length);
    bool ok = (file && !ferror(file)) || fail(err, "%s: %m", path);
    if (file)
        fclose(file);
    *sum = digest_end(digest);
    return ok;
}

bool sha256_of_file(const char *path, struct sha256 *sum, struct error *err)
{
    return digest_end_with_file(digest_begin(), path, sum, err);
}

struct fingerprint fingerprint_of(const char *description)
{
    struct sha256 sum = sha256_of(description, strlen(description));
    struct fingerprint fingerprint = {0};
    memcpy(fingerprint.hex, sum.hex, sizeof fingerprint.hex - 1);
    return fingerprint;
}

bool is_hex(const char *text, int digits)
{
    return strspn(text, "0123456789abcdef") == (size_t)digits && !text[digits];
}
