/* Examples, spooled to disk. Memory holds eight bytes for each. */
#pragma once

#include "stream/filter.h"
#include "stream/spool.h"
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
struct max_lengths {
    int prompt, path, answers, answer_length, answer_tokens;
};

struct dataset {
    /* Given. */
    int objective; /* negative to take the records' own */
    double teacher_temperature;

    /* The reader's to set. */
    char *template;
    int window; /* if not 0, each split is one text, and an example any so many tokens of it */

    /* From dataset_read. */
    struct sha256 sha256;                        /* of the whole input */
    int records[SPLIT_COUNT], count[SPLIT_TEST]; /* and of examples */
    struct max_lengths most;
    struct token_ids shared_prefix; /* of every prompt */

    /* Private. */
    struct spool *spools[SPLIT_TEST];
    long *offsets[SPLIT_TEST];
    size_t capacity[SPLIT_TEST];
    struct str bytes;
    struct example_answer whole_window;
    double answers, top_probability, entropy; /* sums over the training examples */
};

/* Adds what the record holds with one of the next two, or sets record->bad. */
typedef bool take_example(struct dataset *data, enum split split, struct record *record, void *context);
void dataset_add(struct dataset *data, enum split split, struct token_record *tokens);
void dataset_add_text(struct dataset *data, enum split split, const struct str *tokens); /* a byte each */

/* Reads the filter's input to its end, into nameless files in `folder`. Test records are only counted. */
bool dataset_read(struct dataset *data, struct filter *filter, const char *folder, take_example *take,
                  void *context, struct error *err);
void dataset_free(struct dataset *data);

/* The seed decides where a window begins. */
bool dataset_example(struct dataset *data, enum split split, int index, uint64_t seed,
                     struct example *example, struct error *err);

void dataset_emit(const struct dataset *data, struct str *facts); /* members of an open object */
