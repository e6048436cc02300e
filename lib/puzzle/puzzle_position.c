#include "puzzle/puzzle_position.h"

#include <string.h>

#include "base/memory.h"

enum { LONGEST_PUZZLE = 10000 };

static bool read_count(struct record *record, const char *field, long least, long *count)
{
    struct json value = record_get(record, field);
    *count = least;
    return !json_present(value) || (json_long(value, count) && *count >= least && *count <= LONGEST_PUZZLE) ||
           fail(&record->bad, "%s is not a whole number from %ld to %d", field, least, LONGEST_PUZZLE);
}

/* Lichess's mateIn5 stands for five moves or more, so the puzzle's length has the last word. */
static bool read_themes(struct record *record, struct puzzle_position *task)
{
    task->themes = record_get(record, "themes");
    if (json_present(task->themes) && json_type(task->themes) != JSON_ARRAY)
        return fail(&record->bad, "themes is not an array of strings");
    long moves = 0;
    task->mateless = json_count(task->themes);
    for (struct json theme = json_first(task->themes); theme.doc; theme = json_next(theme)) {
        if (json_type(theme) != JSON_STRING)
            return fail(&record->bad, "themes is not an array of strings");
        char name[sizeof "mateIn99"] = "";
        json_chars(theme, name, sizeof name);
        bool counted = !strncmp(name, "mateIn", strlen("mateIn"));
        if (counted)
            moves = strtol(name + strlen("mateIn"), NULL, 10);
        if (counted || !strcmp(name, "mate"))
            task->mateless = false;
        if (!strcmp(name, "mate") && !moves && json_present(record_get(record, "puzzle_length")))
            moves = task->length;
    }
    task->mate_moves = moves > 0 ? MAX(moves, task->length) - task->index : 0;
    return true;
}

bool puzzle_position_read(struct record *record, struct puzzle_position *task)
{
    struct scored_moves target;
    if (!position_read(record, &task->position) ||
        !position_target(record, &task->position, TARGET_SOLUTION, &target))
        return false;
    task->solution = target.moves[0].move;
    task->id = record_get(record, "puzzle_id");
    if (json_present(task->id) && json_type(task->id) != JSON_STRING && json_type(task->id) != JSON_NUMBER)
        return fail(&record->bad, "puzzle_id is not a string or a number");
    return read_count(record, "index", 0, &task->index) &&
           read_count(record, "puzzle_length", task->index + 1, &task->length) && read_themes(record, task);
}
