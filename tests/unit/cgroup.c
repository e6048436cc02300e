/* Tests of reading cgroup limits, from a mock /proc and /sys that follow the kernel's documentation. */
#include "base/cgroup.h"

#include <libgen.h>

#include "base/file.h"
#include "base/memory.h"
#include "check.h"

static char root[] = "/tmp/chesspipe-test-XXXXXX";
static struct error err;

static void put(const char *name, const char *text)
{
    char *path = xformat("%s/%s", root, name), *folder = xstrdup(path);
    REQUIRE(folder_create(dirname(folder), &err) && file_write(path, text, strlen(text), &err), err);
    free(folder);
    free(path);
}

static void version_2_takes_the_tightest_ancestor(void)
{
    CHECK(isinf(cgroup_memory_available(root)) && isinf(cgroup_processors(root)));
    put("proc/self/cgroup", "0::/jobs/one\n");
    put("sys/fs/cgroup/jobs/one/memory.max", "max\n");
    put("sys/fs/cgroup/jobs/one/cpu.max", "max 100000\n");
    CHECK(isinf(cgroup_memory_available(root)) && isinf(cgroup_processors(root)));
    put("sys/fs/cgroup/jobs/memory.max", "8000\n");
    put("sys/fs/cgroup/jobs/memory.current", "5000\n");
    put("sys/fs/cgroup/jobs/memory.stat", "anon 2000\nfile 3000\ninactive_file 1000\nactive_file 1500\n");
    put("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
    CHECK_NEAR(cgroup_memory_available(root), 5500, 0);
    CHECK_NEAR(cgroup_processors(root), 2.5, 0);
    put("sys/fs/cgroup/jobs/one/cpu.max", "50000 100000\n");
    CHECK_NEAR(cgroup_processors(root), 0.5, 0);
}

static void version_1_in_a_container_has_its_group_at_the_top(void)
{
    put("proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
    put("sys/fs/cgroup/memory/memory.stat",
        "active_file 1\ntotal_inactive_file 300\ntotal_active_file 200\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    CHECK_NEAR(cgroup_memory_available(root), 1500, 0);
    CHECK(isinf(cgroup_processors(root)));
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
    CHECK_NEAR(cgroup_processors(root), 3, 0);
}

int main(void)
{
    if (!mkdtemp(root))
        die("%s: %m", root);
    RUN(version_2_takes_the_tightest_ancestor);
    RUN(version_1_in_a_container_has_its_group_at_the_top);
    REQUIRE(folder_remove(root, &err), err);
    return tests_status();
}
