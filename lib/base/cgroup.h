/* The limits that a container, a systemd unit or a batch system sets through control groups, version 1 or 2.
 * A limit on any ancestor of the process's group holds too, so the tightest one counts.
 * `root` goes before /proc and /sys, and is "" outside tests. */
#pragma once

/* Bytes that the group can still take; its page cache counts as free. INFINITY if there is no limit. */
double cgroup_memory_available(const char *root);

/* The CPU quota, in processors. INFINITY if there is none. */
double cgroup_processors(const char *root);
