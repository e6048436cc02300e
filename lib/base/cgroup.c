#include "base/cgroup.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* Finds the first line of FOLDER/NAME that begins with `label`, skips the label and `skip` more words, and
 * returns the number that follows. Returns NAN if there is no number, and for "max" and -1, which mean no
 * limit. */
static double read_number(const char *folder, const char *name, const char *label, int skip)
{
    char *path = xformat("%s/%s", folder, name), line[256], *end;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return NAN;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = !strncmp(line, label, strlen(label));
    fclose(file);
    if (!found)
        return NAN;
    const char *word = line + strlen(label);
    while (skip--)
        word += strcspn(word, " "), word += strspn(word, " ");
    double number = strtod(word, &end);
    return end > word && number >= 0 ? number : NAN;
}

/* Returns one group's limit minus its usage, not counting page cache as used. Returns NAN if there is no
 * limit. */
static double memory_in(const char *folder, bool v1)
{
    double limit = read_number(folder, v1 ? "memory.limit_in_bytes" : "memory.max", "", 0);
    if (isnan(limit))
        return NAN;
    double used = read_number(folder, v1 ? "memory.usage_in_bytes" : "memory.current", "", 0);
    double cache = read_number(folder, "memory.stat", v1 ? "total_active_file " : "active_file ", 0) +
                   read_number(folder, "memory.stat", v1 ? "total_inactive_file " : "inactive_file ", 0);
    return fmax(0, limit - fmax(0, used - fmax(0, cache)));
}

/* Returns one group's CPU quota divided by its period. Version 2 has both in cpu.max, as "QUOTA PERIOD". */
static double processors_in(const char *folder, bool v1)
{
    return read_number(folder, v1 ? "cpu.cfs_quota_us" : "cpu.max", "", 0) /
           read_number(folder, v1 ? "cpu.cfs_period_us" : "cpu.max", "", !v1);
}

static bool has_controller(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (!strcmp(name, wanted))
            return true;
    return false;
}

/* Returns the minimum of `limit_in` over the process's group and its ancestors; fmin ignores each NAN. A line
 * of /proc/self/cgroup is ID:CONTROLLERS:PATH, with no controllers in version 2. In a container PATH may not
 * exist, because the group itself is mounted at the top; the walk up through the ancestors ends there. */
static double tightest_limit(const char *root, const char *controller, double (*limit_in)(const char *, bool))
{
    double least = INFINITY;
    char *list = xformat("%s/proc/self/cgroup", root);
    FILE *file = fopen(list, "re");
    free(list);
    for (char line[4096]; file && fgets(line, sizeof line, file);) {
        char *path = line;
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        bool v1 = path && *controllers;
        if (!path || (v1 && !has_controller(controllers, controller)))
            continue;
        path[strcspn(path, "\n")] = '\0';
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            char *folder = xformat("%s/sys/fs/cgroup/%s%s", root, v1 ? controller : "", path);
            least = fmin(least, limit_in(folder, v1));
            free(folder);
        }
    }
    if (file)
        fclose(file);
    return least;
}

double cgroup_memory_available(const char *root)
{
    return tightest_limit(root, "memory", memory_in);
}

double cgroup_processors(const char *root)
{
    return tightest_limit(root, "cpu", processors_in);
}
