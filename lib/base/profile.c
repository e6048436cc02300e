#include "base/profile.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/spelling.h"
#include "version.h"

struct setting {
    char *key, *value; /* as written in the file */
    const struct option *option;
};

/* Never freed, because text options point to these values for the life of the program. */
static struct setting *settings;
static size_t setting_count, setting_capacity;

struct profile {
    struct command *command;
    struct error *err;
};

static bool is_quoted(const char *text)
{
    return (*text == '"' || *text == '\'') && text[1] && text[strlen(text) - 1] == *text;
}

/* Returns the text without a trailing # comment, surrounding spaces or quotes. The result is in `scratch`. */
static char *strip_decoration(const char *text, struct str *scratch)
{
    str_clear(scratch);
    str_puts(scratch, text);
    replace_no_break_spaces(scratch);
    for (char *at = scratch->data; *at; at++)
        if (isblank((unsigned char)at[0]) && at[1] == '#')
            at[1] = '\0';
    char *word = trim(scratch->data);
    if (!is_quoted(word))
        return word;
    word[strlen(word) - 1] = '\0';
    return word + 1;
}

/* Quotes and # may belong to a path or a title, so a text option gets the value as written. Every other kind
 * of option gets the stripped value. */
static bool set_value(const struct profile *profile, const struct setting *setting,
                      const char *stripped_value)
{
    const struct option *option = setting->option;
    bool is_text = option->kind == OPTION_STRING || option->kind == OPTION_LIST;
    if (!option_set(option, option->name, is_text ? setting->value : stripped_value, profile->err))
        return false;
    const char *file = profile->command->config;
    if (is_text && strcmp(setting->value, stripped_value) != 0)
        note("%s: %s is taken literally as `%s`: text keeps quotes, # and no-break spaces; comment with ;",
             file, option->name, setting->value);
    return true;
}

static bool apply_setting(const struct profile *profile, const char *key, const char *value,
                          struct str *scratch)
{
    char *name = strip_decoration(key, scratch);
    for (char *c = name; *c; c++)
        *c = tolower((unsigned char)*c);
    const struct option *option = option_find(profile->command->options, "", name, profile->err);
    if (!option)
        return false;
    /* Find the option's previous setting. Searching backwards keeps an often repeated key from taking
     * quadratic time. */
    size_t last = setting_count;
    while (last && settings[last - 1].option != option)
        last--;
    if (last && strcmp(settings[last - 1].key, key) != 0)
        return fail(profile->err, "'%s' is also given as '%s'; spell them alike", key,
                    settings[last - 1].key);
    profile->command->sources[option - profile->command->options] = FROM_PROFILE;
    RESERVE(settings, setting_capacity, setting_count + 1);
    settings[setting_count] = (struct setting){xstrdup(key), xstrdup(value), option};
    return set_value(profile, &settings[setting_count++], strip_decoration(value, scratch));
}

static bool visit_setting(void *command, const char *section, const char *key, const char *value,
                          struct error *err)
{
    const struct profile *profile = &(struct profile){command, err};
    if (!*section)
        return fail(profile->err, "'%s' comes before any [program] section", key);
    if (choice_index(PROGRAMS, section) < 0) {
        error_set(profile->err, "'%s' is in section [%s], but no program has that name", key, section);
        suggest_spelling(profile->err, PROGRAMS, section);
        return false;
    }
    struct str scratch = {0};
    bool ok =
        strcasecmp(section, profile->command->name) != 0 || apply_setting(profile, key, value, &scratch);
    str_free(&scratch);
    return ok;
}

/* Parses one trimmed line, in place. A [section] line sets *section, which then points into the line. */
static bool parse_line(char *line, const char **section, profile_visitor *visit, void *context,
                       struct error *err)
{
    if (!*line || *line == ';' || *line == '#')
        return true;
    for (char *at = line; *at; at++)
        if (isspace((unsigned char)at[0]) && at[1] == ';')
            at[1] = '\0';
    char *delimiter = strpbrk(line, *line == '[' ? "]" : "=:");
    if (!delimiter)
        return fail(err, "neither [section] nor key = value; a comment begins with ; or #");
    *delimiter = '\0';
    if (*line != '[')
        return visit(context, *section, trim(line), trim(delimiter + 1), err);
    *section = line + 1;
    return true;
}

/* This parser is used in place of the inih library, which misreads long or indented lines unless it is built
 * with non-default settings. */
bool profile_parse(const char *path, struct str *text, profile_visitor *visit, void *context,
                   struct error *err)
{
    if (strlen(text->data) < text->length)
        return fail(err, "%s: it has a NUL byte, as UTF-16 does; save it as UTF-8", path);
    drop_bom(text);
    for (char *cr = text->data; (cr = strchr(cr, '\r')); cr++) /* a lone CR ends a line too */
        *cr = cr[1] == '\n' ? ' ' : '\n';
    const char *section = "";
    char *rest = text->data;
    for (int number = 1; rest; number++)
        if (!parse_line(trim(strsep(&rest, "\n")), &section, visit, context, err))
            return fail_in(err, "%s:%d", path, number);
    return true;
}

bool profile_apply(struct command *command, struct error *err)
{
    struct str text = {0};
    bool ok = file_read(command->config, &text, err);
    if (ok)
        command->config_sum = sha256_of(text.data, text.length);
    ok = ok && profile_parse(command->config, &text, visit_setting, command, err);
    str_free(&text);
    return ok;
}
