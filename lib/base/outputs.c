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

/* An output that does not exist yet is compared by folder and name. An existing output conflicts only if it
 * is a regular file, so /dev/null or a terminal may be used twice. */
static bool are_same_file(const char *output, const char *other)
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

/* Fails if the output is the file `other`, which may be NULL. `role_prefix` and `role` together describe that
 * file in the message. */
static bool check_differs(const struct option *output, const char *other, const char *role_prefix,
                          const char *role, struct error *err)
{
    return !other || !are_same_file(*output->string, other) ||
           fail(err, "%s is %s%s, and --%s would replace it", *output->string, role_prefix, role,
                output->name);
}

static bool check_differs_from_option(const struct option *output, const struct option *other,
                                      struct error *err)
{
    if (other == output || !other->value_name || choice_index("FILE|DIR|PATH", other->value_name) < 0)
        return true;
    if (other->kind == OPTION_STRING)
        return check_differs(output, *other->string, "also the file of --", other->name, err);
    for (int i = 0; i < other->list->count; i++)
        if (!check_differs(output, other->list->items[i], "also a file of --", other->name, err))
            return false;
    return true;
}

static bool check_output(const struct command *command, const struct option *output, struct error *err)
{
    bool ok = can_be_written(*output->string, err) &&
              check_differs(output, "/dev/stdin", "", "an input", err) &&
              check_differs(output, "/dev/stdout", "", "stdout", err) &&
              check_differs(output, "/dev/stderr", "", "stderr", err) &&
              check_differs(output, command->config, "", "the profile", err);
    for (int i = 0; ok && i < command->files.count; i++)
        ok = check_differs(output, command->files.items[i], "", "an input", err);
    for (const struct option *other = command->options; ok && other->name; other++)
        ok = check_differs_from_option(output, other, err);
    return ok;
}

bool outputs_check(const struct command *command, struct error *err)
{
    for (const struct option *option = command->options; option->name; option++)
        if (option->is_output && *option->string && !check_output(command, option, err))
            return false;
    return true;
}
