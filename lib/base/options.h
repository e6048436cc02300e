/* The command line and --config profiles. A program declares each option once, bound to a variable that
 * holds its default; parsing, checking, --help and the manifest all come from that table. */
#pragma once

#include "base/digest.h"
#include "base/json.h"

enum option_kind {
    OPTION_FLAG,
    OPTION_LONG,
    OPTION_SIZE,
    OPTION_DOUBLE,
    OPTION_STRING,
    OPTION_CHOICE,
    OPTION_LIST
};

struct string_list {
    const char **items;
    int count;
};

struct option {
    const char *name; /* without the dashes; NULL ends a table */
    enum option_kind kind;
    bool is_output; /* a file that the program writes; see base/outputs.h */
    union {
        bool *flag;
        long *whole;
        double *real;
        const char **string;
        int *choice;
        struct string_list *list;
    };
    const char *value_name; /* for a choice, the words: "hard|multipv" */
    const char *help;
    double min, max; /* a default outside them means "not given", and --help does not show it */
};

// clang-format off
#define OPT_FLAG(name, p, help)               {name, OPTION_FLAG, .flag = (p), NULL, help, 0, 0}
#define OPT_LONG(name, p, min, max, help)     {name, OPTION_LONG, .whole = (p), "N", help, min, max}
#define OPT_SIZE(name, p, help)               {name, OPTION_SIZE, .whole = (p), "SIZE", help, 1, OPTION_HUGE}
#define OPT_DOUBLE(name, p, min, max, help)   {name, OPTION_DOUBLE, .real = (p), "X", help, min, max}
#define OPT_STRING(name, p, value_name, help) {name, OPTION_STRING, .string = (p), value_name, help, 0, 0}
#define OPT_OUTPUT(name, p, help)             {name, OPTION_STRING, .is_output = true, .string = (p), "FILE", help, 0, 0}
#define OPT_CHOICE(name, p, words, help)      {name, OPTION_CHOICE, .choice = (p), words, help, 0, 0}
#define OPT_LIST(name, p, value_name, help)   {name, OPTION_LIST, .list = (p), value_name, help, 0, 0}
#define OPT_END                               {0}

/* Spellings that programs share. */
#define OPT_SEED(p)       OPT_LONG("seed", p, 0, OPTION_HUGE, "seed of every random choice")
#define OPT_JOBS(p, help) OPT_LONG("jobs", p, 1, 1024, help)
// clang-format on
#define OPTION_HUGE 0x1p53
enum { DEFAULT_SEED = 2026 };

enum { MAX_OPTIONS = 64 };
enum option_source { FROM_DEFAULT, FROM_PROFILE, FROM_COMMAND_LINE };

struct command {
    const char *name;
    const char *operands; /* for the usage line: "[FILE...]" */
    const char *summary;
    const char *example;
    const struct option *options;

    /* Filled in by command_parse. */
    struct string_list files; /* the operands */
    const char *config;
    struct sha256 config_sum;                /* of the bytes that were applied */
    enum option_source sources[MAX_OPTIONS]; /* of each option's value, in the table's order */
};

/* Applies the program's section of --config, then the command line. Answers --help and --version, and ends
 * the program with STATUS_USAGE on a mistake. A choice is stored as its word's index, or left negative. */
void command_parse(struct command *command, int argc, char **argv);

enum option_source command_source(const struct command *command, const char *name);

/* Call this for the options "a|b|c" that have no effect under `condition`, such as "with --all". One that is
 * on the command line is a usage error. One in the profile gets a note, since a profile serves many commands.
 */
void command_refuse(const struct command *command, const char *names, const char *condition);

void command_free(const struct command *command); /* empties its lists */

_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);

/* On failure, err suggests the nearest name in the table or among `others`, which are "a|b|c". */
const struct option *option_find(const struct option *table, const char *others, const char *name,
                                 struct error *err);

/* Parses one value as the command line would; for settings that arrive another way (name=value lists). */
bool option_set(const struct option *table, const char *name, const char *value, struct error *err);

/* Emits every option's value as a member of the object open in `out`. */
void options_emit(const struct option *table, struct str *out);

/* Reads them back from that object, which must have them all. For flags, numbers and choices. */
bool options_read(const struct option *table, struct json object, struct error *err);

/* The word at `index` of "a|b|c" and its length, or NULL; the index of a word, or -1. */
const char *choice_word(const char *words, int index, int *length);
int choice_index(const char *words, const char *word);
void emit_choice(struct str *out, const char *key, const char *words, int index);
