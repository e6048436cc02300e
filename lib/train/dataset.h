/* Token records, spooled to disk. Memory holds eight bytes a record. */
#pragma once

#include <stdio.h>

#include "base/filter.h"
#include "model/model.h"
#include "text/tokens.h"

struct example { /* borrowed from the dataset until the next is read */
    const int *prompt;
    int prompt_length, answer_count;
    struct example_answer {
        int length;
        float teacher;     /* its probability */
    } const *answers;      /* best first */
    const int *answer_ids; /* end to end */
};

/* The most that any one example has of each. */
struct extent {
    int prompt, path, answers, answer_length, answer_tokens;
};

struct dataset {
    /* Given. */
    int objective; /* negative to take the records' own */
    double teacher_temperature;

    /* From dataset_read. */
    char *template;
    struct sha256 sha256; /* of the whole input */
    int count[SPLIT_COUNT];
    struct extent most;
    struct token_ids shared_prefix; /* of every prompt */

    /* Private. */
    bool records_decide;
    FILE *spool;
    long *offsets[SPLIT_TEST], size;
    size_t capacity[SPLIT_TEST];
    struct str bytes;
    double answers, top_probability, entropy; /* sums over the training examples */
};

/* Reads the filter's input to its end, into a nameless file in `folder`. Test records are only counted. */
bool dataset_read(struct dataset *data, struct filter *filter, const struct model *model, const char *folder,
                  struct error *err);
void dataset_free(struct dataset *data);

bool dataset_example(struct dataset *data, enum split split, int index, struct example *example,
                     struct error *err);

void dataset_emit(const struct dataset *data, struct str *facts); /* members of an open object */
