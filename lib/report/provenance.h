/* The manifests of the programs that made a report's records. */
#pragma once

#include "render/page.h"

struct provenance { /* zeroed at first */
    struct json_doc *manifests;
    int count;
};

bool provenance_read(struct provenance *provenance, const char *path, struct error *err);
void provenance_free(struct provenance *provenance);

/* Emits an array of the manifests that go with the group that `summary` sums up. */
void provenance_emit(const struct provenance *provenance, struct json summary, struct str *out);

void provenance_show(const struct provenance *provenance, struct page *page);
