/* A report's provenance: the manifests of the programs that produced its records. */
#pragma once

#include "render/page.h"

struct provenance { /* zero-initialise before use */
    struct json_doc *manifests;
    int count;
};

/* Loads one more manifest, and checks its version. */
bool provenance_read(struct provenance *provenance, const char *path, struct error *err);
void provenance_free(struct provenance *provenance);

/* Emits an array of the manifests that apply to a group, going by the ids in the group's summary. */
void provenance_emit(const struct provenance *provenance, struct json summary, struct str *out);

/* Adds a section with a table for each manifest. */
void provenance_show(const struct provenance *provenance, struct page *page);
