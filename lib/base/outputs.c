#include "base/outputs.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static bool can_be_written(const char *path, struct error *err)
{
    if (folder_exists(path))
        return fail(err, "%s: is a folder", path);
    char *copy = xstrdup(path);
    bool ok = access(file_exists(path) ? path : dirname(copy), W_OK) == 0 || fail(err, "%s: %m", path);
    free(copy);
    return ok;
}

/* Two files that do not exist yet are the same if their folders and their names are. */
static bool are_same(const char *output, const char *other)
{
    struct stat status;
    if (stat(output, &status) == 0)
        return S_ISREG(status.st_mode) && file_is_same(other, &status);
    char *a = xstrdup(output), *b = xstrdup(other);
    const char *name = strrchr(output, '/'), *other_name = strrchr(other, '/');
    bool same = !strcmp(name ? name + 1 : output, other_name ? other_name + 1 : other) &&
                stat(dirname(a), &status) == 0 && file_is_same(dirname(b), &status);
    free(a);
    free(b);
    return same;
}

static bool spares(const struct option *output, const char *other, const char *dashes, const char *role,
                   struct error *err)
{
    return !other || !are_same(*output->string, other) ||
           fail(err, "%s is %s%s, and --%s would replace it", *output->string, dashes, role, output->name);
}

static bool spares_option(const struct option *output, const struct option *other, struct error *err)
{
    if (other == output || !other->value_name || choice_index("FILE|DIR|PATH", other->value_name) < 0)
        return true;
    if (other->kind == OPTION_STRING)
        return spares(output, *other->string, "also the file of --", other->name, err);
    for (int i = 0; i < other->list->count; i++)
        if (!spares(output, other->list->items[i], "also a file of --", other->name, err))
            return false;
    return true;
}

static bool check_output(const struct command *command, const struct option *output, struct error *err)
{
    bool ok = can_be_written(*output->string, err) && spares(output, "/dev/stdin", "", "an input", err) &&
              spares(output, "/dev/stdout", "", "stdout", err) &&
              spares(output, "/dev/stderr", "", "stderr", err) &&
              spares(output, command->config, "", "the profile", err);
    for (int i = 0; ok && i < command->files.count; i++)
        ok = spares(output, command->files.items[i], "", "an input", err);
    for (const struct option *other = command->options; ok && other->name; other++)
        ok = spares_option(output, other, err);
    return ok;
}

bool outputs_check(const struct command *command, struct error *err)
{
    for (const struct option *option = command->options; option->name; option++)
        if (option->is_output && *option->string && !check_output(command, option, err))
            return false;
    return true;
}
