#include "base/http.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "version.h"

#define WHITE_SPACE " \t\r\n"

CURL *http_open(curl_write_callback on_body, const char *certificates)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return NULL;
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "chesspipe/" VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    if (certificates && *certificates)
        curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
    return curl;
}

bool http_trim_key(const char *text, char **key)
{
    text = text ? text + strspn(text, WHITE_SPACE) : "";
    int length = 0;
    while (isgraph((unsigned char)text[length]))
        length++;
    bool one_word = !text[length + strspn(text + length, WHITE_SPACE)];
    *key = one_word && length ? xformat("%.*s", length, text) : NULL;
    return one_word;
}

struct curl_slist *http_add_key(struct curl_slist *headers, const char *key)
{
    char *line = xformat("Authorization: Bearer %s", key);
    headers = curl_slist_append(headers, line);
    free(line);
    return headers;
}

const char *http_header(CURL *curl, const char *name)
{
    struct curl_header *header;
    bool found = curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK &&
                 curl_easy_header(curl, name, header->amount - 1, CURLH_HEADER, -1, &header) == CURLHE_OK;
    return found ? header->value : NULL;
}

double http_retry_after(CURL *curl)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    return (double)MAX(seconds, 0);
}
