/* The work of leak-filter: removes held-out positions from the data that a model learns from.
 *
 * The --against files give the held-out records. An input record leaks if it has the same position as a
 * held-out record, whatever the move counters, or the colour-flipped position. It also leaks if it is from
 * the game or puzzle of a record that is marked validation or test. Test records remove validation and train
 * records, and validation records remove train records, so a file with all three splits can be filtered
 * against itself. */
#pragma once

#include "stream/filter.h"

struct leak_settings {
    struct string_list against; /* the paths of the held-out files */
    bool mirrored;              /* drop all mirror images, and not only those that perturb made */
    bool ignore_splits;         /* treat every `against` record as test, and every input record as train */
};

/* Writes the records that do not leak, unchanged. Uses up to 24 bytes of memory for each held-out record.
 * Exits, even under --skip-bad, if an `against` file holds out no record, is truncated or has a bad
 * record. */
void write_without_leaks(struct filter *filter, const struct leak_settings *settings);
