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

/* "-", or [moves/]seconds[+increment], of which only the first is read when colons join several. */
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

static bool want(struct pgn_filter *choice, char *word, struct error *err)
{
    for (char *c = word; *c; c++)
        *c = tolower((uint8_t)*c);
    struct time_control control = time_control_of(word);
    if (!is_clock(control))
        control.speed = choice_index(SPEED_WORDS, word);
    if (control.speed == NO_SPEED)
        return fail(err, "--time-control: '%s' is not a clock such as 600+5, nor one of " SPEED_WORDS, word);
    if (choice->wanted_count == MAX_TIME_CONTROLS)
        return fail(err, "--time-control: more than %d are named", MAX_TIME_CONTROLS);
    choice->wanted[choice->wanted_count++] = control;
    return true;
}

bool pgn_filter_prepare(struct pgn_filter *choice, struct error *err)
{
    if (choice->max_elo && choice->min_elo > choice->max_elo)
        return fail(err, "--min-elo is above --max-elo");
    for (int i = 0; i < choice->time_controls.count && !err->failed; i++) {
        char *list = xstrdup(choice->time_controls.items[i]), *rest = list;
        for (char *word; (word = strtok_r(rest, ", ", &rest)) && want(choice, word, err);)
            continue;
        free(list);
    }
    return !err->failed;
}

static bool player_chosen(const struct pgn_filter *choice, const struct pgn_text *text, enum color color)
{
    if (choice->no_bots && !strcasecmp(pgn_tag(text, TAG_WHITE_TITLE + color).text, "BOT"))
        return false;
    if (!choice->min_elo && !choice->max_elo)
        return true;
    int rating = pgn_rating(text, color);
    return rating && rating >= choice->min_elo && (!choice->max_elo || rating <= choice->max_elo);
}

static bool time_chosen(const struct pgn_filter *choice, const struct pgn_text *text)
{
    if (!choice->wanted_count)
        return true;
    struct time_control control = time_control_of(pgn_tag(text, TAG_TIME_CONTROL).text);
    for (int i = 0; i < choice->wanted_count; i++) {
        struct time_control wanted = choice->wanted[i];
        if (is_clock(wanted) ? control.base == wanted.base && control.increment == wanted.increment
                             : control.speed == wanted.speed)
            return true;
    }
    return false;
}

bool pgn_filter_accepts(const struct pgn_filter *choice, const struct pgn_text *text)
{
    return player_chosen(choice, text, WHITE) && player_chosen(choice, text, BLACK) &&
           time_chosen(choice, text);
}
