#include "pgn/pgn_filter.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

enum { DAY = 24 * 60 * 60 };

static enum speed speed_of(double seconds_for_40_moves)
{
    static const double limits[] = {30, 180, 480, 1500, DAY};
    int speed = ULTRABULLET;
    while (speed < CORRESPONDENCE && seconds_for_40_moves >= limits[speed])
        speed++;
    return speed;
}

static bool take_number(const char **text, double *number)
{
    char *end;
    if (!isdigit((uint8_t) * *text))
        return false;
    *number = strtod(*text, &end);
    *text = end;
    return true;
}

/* The forms are "-" for correspondence, and [moves/]seconds[+increment]. Of several periods joined by colons,
 * only the first is read. */
struct time_control time_control_of(const char *text)
{
    const struct time_control unknown = {.speed = NO_SPEED};
    double moves = 0, seconds, increment = 0;
    if (!strcmp(text, "-"))
        return (struct time_control){.speed = CORRESPONDENCE};
    if (strchr(text, '/') && (!take_number(&text, &moves) || *text++ != '/' || moves < 1))
        return unknown;
    if (!take_number(&text, &seconds) || (*text == '+' && (text++, !take_number(&text, &increment))))
        return unknown;
    if (moves && (!*text || *text == ':'))
        return (struct time_control){.speed = speed_of(40 * (seconds / moves + increment))};
    return *text ? unknown : (struct time_control){speed_of(seconds + 40 * increment), seconds, increment};
}

static bool add_time_control(struct pgn_filter *tag_filter, char *word, struct error *err)
{
    for (char *c = word; *c; c++)
        *c = tolower((uint8_t)*c);
    struct time_control control = time_control_of(word);
    if (!is_clock(control))
        control.speed = choice_index(SPEED_WORDS, word);
    if (control.speed == NO_SPEED)
        return fail(err, "--time-control: '%s' is not a clock such as 600+5, nor one of " SPEED_WORDS, word);
    if (tag_filter->wanted_count == MAX_TIME_CONTROLS)
        return fail(err, "--time-control: more than %d are named", MAX_TIME_CONTROLS);
    tag_filter->wanted[tag_filter->wanted_count++] = control;
    return true;
}

bool pgn_filter_prepare(struct pgn_filter *tag_filter, struct error *err)
{
    if (tag_filter->max_elo && tag_filter->min_elo > tag_filter->max_elo)
        return fail(err, "--min-elo is above --max-elo");
    for (int i = 0; i < tag_filter->time_controls.count && !err->failed; i++) {
        char *list = xstrdup(tag_filter->time_controls.items[i]), *rest = list;
        for (char *word; (word = strtok_r(rest, ", ", &rest)) && add_time_control(tag_filter, word, err);)
            continue;
        free(list);
    }
    return !err->failed;
}

static bool player_matches(const struct pgn_filter *tag_filter, const struct pgn_text *text, enum color color)
{
    if (tag_filter->no_bots && !strcasecmp(pgn_tag(text, TAG_WHITE_TITLE + color).text, "BOT"))
        return false;
    if (!tag_filter->min_elo && !tag_filter->max_elo)
        return true;
    int rating = pgn_rating(text, color);
    return rating && rating >= tag_filter->min_elo && (!tag_filter->max_elo || rating <= tag_filter->max_elo);
}

static bool time_control_matches(const struct pgn_filter *tag_filter, const struct pgn_text *text)
{
    if (!tag_filter->wanted_count)
        return true;
    struct time_control control = time_control_of(pgn_tag(text, TAG_TIME_CONTROL).text);
    for (int i = 0; i < tag_filter->wanted_count; i++) {
        struct time_control wanted = tag_filter->wanted[i];
        if (is_clock(wanted) ? control.base == wanted.base && control.increment == wanted.increment
                             : control.speed == wanted.speed)
            return true;
    }
    return false;
}

bool pgn_filter_wants_side(const struct pgn_filter *tag_filter, const struct pgn_text *text, enum color color)
{
    return !tag_filter->player || !strcasecmp(pgn_tag(text, TAG_WHITE + color).text, tag_filter->player);
}

bool pgn_filter_accepts(const struct pgn_filter *tag_filter, const struct pgn_text *text)
{
    return (pgn_filter_wants_side(tag_filter, text, WHITE) ||
            pgn_filter_wants_side(tag_filter, text, BLACK)) &&
           player_matches(tag_filter, text, WHITE) && player_matches(tag_filter, text, BLACK) &&
           time_control_matches(tag_filter, text);
}
