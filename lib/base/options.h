/* Command-line options. A program declares each option once, in a table that binds it to a variable. The
 * variable's initial value is the default. Parsing, range checks, profiles (base/profile.h), --help and the
 * manifest's "options" are all driven by that table.
 *
 *     long nodes = 50000;
 *     const struct option options[] = {OPT_LONG("nodes", &nodes, 1, 1e9, "nodes per search"), OPT_END};
 *     struct command command = {.name = "label", .options = options, ...};
 *     command_parse(&command, argc, argv);
 *
 * A default outside the option's range, such as -1, means "not given": --help shows no default, and the
 * manifest has null. Numbers ignore the user's locale, because no program calls setlocale.
 *
 * A word list, here and throughout the tree, is one string with bars between the words: "hard|multipv". */
#pragma once

#include "base/digest.h"
#include "base/json.h"

enum option_kind {
    OPTION_FLAG,   /* needs no value, but accepts one, as in --flag=false */
    OPTION_LONG,   /* a whole number; 5e4 is accepted */
    OPTION_SIZE,   /* bytes, written with a unit: 6G or 512M */
    OPTION_DOUBLE, /* any number */
    OPTION_STRING, /* text that is not empty; the variable points into argv or the profile */
    OPTION_CHOICE, /* one word of a word list, stored as its index; a negative default means "not given" */
    OPTION_LIST    /* text that may be given several times */
};

struct string_list {
    const char **items;
    int count;
};

/* One row of an option table. Write rows with the OPT_ macros below. */
struct option {
    const char *name; /* without the dashes; NULL ends a table */
    enum option_kind kind;
    bool is_output; /* the value is a file that the program writes; see base/outputs.h */
    union {         /* the variable, according to `kind` */
        bool *flag;
        long *whole; /* also for a size */
        double *real;
        const char **string;
        int *choice;
        struct string_list *list;
    };
    const char *value_name; /* shown by --help: "N" or "FILE", or a choice's word list */
    const char *help;
    double min, max; /* a number's inclusive range */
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

/* Options that many programs share. */
#define OPT_SEED(p)       OPT_LONG("seed", p, 0, OPTION_HUGE, "seed of every random choice")
#define OPT_JOBS(p, help) OPT_LONG("jobs", p, 1, 1024, help)
// clang-format on
#define OPTION_HUGE 0x1p53 /* a `max` for no limit; a double holds every whole number up to here */
enum { DEFAULT_SEED = 2026 };

enum { MAX_OPTIONS = 64 };
enum option_source { FROM_DEFAULT, FROM_PROFILE, FROM_COMMAND_LINE };

/* A program's description, and its parsed command line. */
struct command {
    const char *name;
    const char *operands; /* for the usage line: "[FILE...]" */
    const char *summary;  /* the first sentence of its first line also appears in `chesspipe --help` */
    const char *example;
    const struct option *options;

    /* Filled in by command_parse. */
    struct string_list files;                /* the arguments that are not options */
    const char *config;                      /* the profile's path, or NULL */
    struct sha256 config_sum;                /* the profile's checksum */
    enum option_source sources[MAX_OPTIONS]; /* where each option's value came from, in the table's order */
};

/* Sets the options' variables from the program's section of --config, and then from the command line, which
 * takes precedence. On --help or --version, prints and exits. A mistake ends the program with STATUS_USAGE.
 * Overwrites argv, into which `files` points. */
void command_parse(struct command *command, int argc, char **argv);

/* Returns where the named option's value came from. */
enum option_source command_source(const struct command *command, const char *name);

/* Refuses options that would have no effect. `names` is a word list, and `condition` completes the message
 * "--NAME does not apply", as in "with --all". Such an option is a usage error on the command line. In a
 * profile it only gets a note, because one profile serves many commands. */
void command_refuse(const struct command *command, const char *names, const char *condition);

void command_free(const struct command *command); /* frees and empties the values of list options */

/* Prints the message, followed by "(see --help)", and exits with STATUS_USAGE. */
_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);

/* ---- Option tables without a command line ---- */

/* Returns the table's option with this name, or NULL. On failure, the message suggests a similar name from
 * the table or from the word list `others`. */
const struct option *option_find(const struct option *table, const char *others, const char *name,
                                 struct error *err);

/* Parses and stores one value as the command line would, for settings that arrive another way, such as in a
 * name=value list. A text option keeps the pointer `value`. */
bool option_set(const struct option *table, const char *name, const char *value, struct error *err);

/* Emits every option's value as a member of the object that is open in `out`. */
void options_emit(const struct option *table, struct str *out);

/* Sets the options from an object that options_emit wrote. Every option must be present and not null. The
 * table may have only flags, numbers and choices. */
bool options_read(const struct option *table, struct json object, struct error *err);

/* ---- Word lists ---- */

/* Returns the word at `index` and sets `length`, or returns NULL if there is no such word. The result points
 * into `words`, and is not NUL-terminated. */
const char *choice_word(const char *words, int index, int *length);

/* Returns the index of `word`, ignoring case, or -1 if the list does not have it. */
int choice_index(const char *words, const char *word);

/* Emits the word at `index` as a string, or null if there is no such word. */
void emit_choice(struct str *out, const char *key, const char *words, int index);
