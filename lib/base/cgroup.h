/* Reads the memory and CPU limits that a container, a systemd unit or a batch system sets through Linux
 * control groups (cgroups), version 1 or 2. A limit on any ancestor of the process's group also applies, so
 * the tightest limit is returned.
 *
 * `root` is put before the paths /proc and /sys. It is "" except in tests. */
#pragma once

/* Returns the bytes that the group can still allocate, counting its page cache as free. Returns INFINITY if
 * there is no limit. */
double cgroup_memory_available(const char *root);

/* Returns the CPU quota in processors, such as 2.5, or INFINITY if there is no quota. */
double cgroup_processors(const char *root);
