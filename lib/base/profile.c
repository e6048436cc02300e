#include "base/profile.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/spelling.h"
#include "version.h"

struct setting {
    char *key, *value; /* as they were written */
    const struct option *option;
};

static struct setting *settings; /* options point into these for the life of the program */
static size_t setting_count, setting_capacity;

struct profile {
    struct command *command;
    struct error *err;
};

static bool is_quoted(const char *text)
{
    return (*text == '"' || *text == '\'') && text[1] && text[strlen(text) - 1] == *text;
}

/* The text less a # comment, spaces and quotes. It lies in `scratch`. */
static char *bare(const char *text, struct str *scratch)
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

/* Quotes and # may belong to a path or a title, so text is taken as it stands. No other value has them. */
static bool set_value(const struct profile *profile, const struct setting *setting, const char *bare_value)
{
    const struct option *option = setting->option;
    bool is_text = option->kind == OPTION_STRING || option->kind == OPTION_LIST;
    if (!option_set(option, option->name, is_text ? setting->value : bare_value, profile->err))
        return false;
    const char *file = profile->command->config;
    if (is_text && strcmp(setting->value, bare_value) != 0)
        note("%s: %s is all of `%s`: text keeps its quotes, # and no-break spaces, and ; begins a comment",
             file, option->name, setting->value);
    return true;
}

static bool apply(const struct profile *profile, const char *key, const char *value, struct str *scratch)
{
    char *name = bare(key, scratch);
    for (char *c = name; *c; c++)
        *c = tolower((unsigned char)*c);
    const struct option *option = option_find(profile->command->options, "", name, profile->err);
    if (!option)
        return false;
    size_t last = setting_count; /* from the end, or a key that is repeated would take quadratic time */
    while (last && settings[last - 1].option != option)
        last--;
    if (last && strcmp(settings[last - 1].key, key) != 0)
        return fail(profile->err, "'%s' is also given as '%s'; spell them alike", key,
                    settings[last - 1].key);
    profile->command->sources[option - profile->command->options] = FROM_PROFILE;
    RESERVE(settings, setting_capacity, setting_count + 1);
    settings[setting_count] = (struct setting){xstrdup(key), xstrdup(value), option};
    return set_value(profile, &settings[setting_count++], bare(value, scratch));
}

static bool take_setting(void *command, const char *section, const char *key, const char *value,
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
    bool ok = strcasecmp(section, profile->command->name) != 0 || apply(profile, key, value, &scratch);
    str_free(&scratch);
    return ok;
}

/* The line is trimmed. A header changes *section, which then points into it. */
static bool take_line(char *line, const char **section, profile_visitor *visit, void *context,
                      struct error *err)
{
    if (!*line || *line == ';' || *line == '#')
        return true;
    for (char *at = line; *at; at++)
        if (isspace((unsigned char)at[0]) && at[1] == ';')
            at[1] = '\0';
    char *mark = strpbrk(line, *line == '[' ? "]" : "=:");
    if (!mark)
        return fail(err, "neither [section] nor key = value; a comment begins with ; or #");
    *mark = '\0';
    if (*line != '[')
        return visit(context, *section, trim(line), trim(mark + 1), err);
    *section = line + 1;
    return true;
}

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
        if (!take_line(trim(strsep(&rest, "\n")), &section, visit, context, err))
            return fail_in(err, "%s:%d", path, number);
    return true;
}

bool profile_apply(struct command *command, struct error *err)
{
    struct str text = {0};
    bool ok = file_read(command->config, &text, err);
    if (ok)
        command->config_sum = sha256_of(text.data, text.length);
    ok = ok && profile_parse(command->config, &text, take_setting, command, err);
    str_free(&text);
    return ok;
}
