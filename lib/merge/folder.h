/* A merged model's folder, but for its weights and its card. */
#pragma once

#include "model/model.h"

/* It is made in a hidden folder beside its place, whose lock keeps a second merge out. What a killed merge
 * left there, the next clears away. */
struct draft {    /* zeroed at first */
    char *folder; /* to write into */

    /* Private. */
    char *place, *hidden;
    int lock;
};

bool draft_begin(struct draft *draft, const char *place, struct error *err); /* nothing may be there yet */
bool draft_commit(struct draft *draft, struct error *err);
void draft_end(struct draft *draft); /* removes it, unless it was committed */

bool draft_write(const struct draft *draft, const char *name, const struct str *bytes, struct error *err);

/* The base's tokenizer, generation settings and licence, which this fetches if need be. */
bool draft_copy_files(const struct draft *draft, struct model_source *base, struct error *err);

/* The base's config.json, with the new type of its weights, and the JSON `origin` under MERGED_KEY. */
bool draft_write_config(const struct draft *draft, const struct model *base, enum dtype type,
                        const char *origin, struct error *err);
