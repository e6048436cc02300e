#include "base/digest.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

struct digest *digest_begin(void)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || !EVP_DigestInit_ex(context, EVP_sha256(), NULL))
        die("libcrypto has no SHA-256");
    return (struct digest *)context;
}

void digest_add(struct digest *digest, const void *bytes, size_t length)
{
    EVP_DigestUpdate((EVP_MD_CTX *)digest, bytes, length);
}

struct sha256 digest_end(struct digest *digest)
{
    unsigned char bytes[32];
    EVP_DigestFinal_ex((EVP_MD_CTX *)digest, bytes, NULL);
    EVP_MD_CTX_free((EVP_MD_CTX *)digest);
    struct sha256 sum = {0};
    for (int i = 0; i < 64; i++)
        sum.hex[i] = "0123456789abcdef"[i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4];
    return sum;
}

struct sha256 sha256_of(const void *bytes, size_t length)
{
    struct digest *digest = digest_begin();
    digest_add(digest, bytes, length);
    return digest_end(digest);
}

bool sha256_of_file(const char *path, struct sha256 *sum, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(err, "%s: %m", path);
    struct digest *digest = digest_begin();
    char block[1 << 16];
    for (size_t length; (length = fread(block, 1, sizeof block, file));)
        digest_add(digest, block, length);
    bool ok = !ferror(file) || fail(err, "%s: %m", path);
    fclose(file);
    *sum = digest_end(digest);
    return ok;
}

struct fingerprint fingerprint_of(const char *description)
{
    struct sha256 sum = sha256_of(description, strlen(description));
    struct fingerprint print = {0};
    memcpy(print.hex, sum.hex, sizeof print.hex - 1);
    return print;
}
