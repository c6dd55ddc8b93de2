/* SPDX-License-Identifier: MIT */
#include "kernel/advice/tier.h"
#include "model/control.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define NODES "/sys/devices/system/node/"
#define NODES_MAX 1024
#define PAGES_MAX (HUGE_PAGE_SIZE / (4 * KIB))

/* Lists read "0-1,4". */
static bool is_listed(char *list, int node)
{
	for (char *at = list; *at >= '0' && *at <= '9'; at += *at == ',') {
		long first = strtol(at, &at, 10),
		     last = *at == '-' ? strtol(at + 1, &at, 10) : first;

		if (node >= first && node <= last)
			return true;
	}
	return false;
}

/* A node's distances are to those that are online, in their order. */
int tier_slow_node(int node)
{
	char path[64], online[256], memory[256], cpus[256], distances[4096], *at = distances;
	long nearest = LONG_MAX;
	int best = -1;

	snprintf(path, sizeof(path), NODES "node%d/distance", node);
	if (file_read_text(AT_FDCWD, path, distances, sizeof(distances)) < 0 ||
	    file_read_text(AT_FDCWD, NODES "online", online, sizeof(online)) < 0 ||
	    file_read_text(AT_FDCWD, NODES "has_memory", memory, sizeof(memory)) < 0 ||
	    file_read_text(AT_FDCWD, NODES "has_cpu", cpus, sizeof(cpus)) < 0)
		return -1;

	for (int other = 0; *at >= ' ' && other < NODES_MAX; other++) {
		long distance = is_listed(online, other) ? strtol(at, &at, 10) : LONG_MAX;

		if (distance < nearest && is_listed(memory, other) && !is_listed(cpus, other)) {
			nearest = distance;
			best = other;
		}
	}
	return best;
}

bool tier_has_swap(void)
{
	struct sysinfo info;

	return sysinfo(&info) == 0 && info.totalswap > 0;
}

/* With a negative node it only asks. Returns the number of pages. */
static long move_range(pid_t pid, uint64_t start, uint64_t end, int node, int ret[static PAGES_MAX])
{
	uint64_t pages[PAGES_MAX];
	int nodes[PAGES_MAX];
	long n = 0;

	for (; start < end && n < (long)PAGES_MAX; start += getpagesize(), n++) {
		pages[n] = start;
		nodes[n] = node;
		ret[n] = -ENOENT;
	}
	if (syscall(SYS_move_pages, pid, n, pages, node < 0 ? NULL : nodes, ret, MPOL_MF_MOVE) < 0)
		return -errno;
	return n;
}

int tier_node_of(pid_t pid, uint64_t start, uint64_t end)
{
	int nodes[PAGES_MAX];
	long n = move_range(pid, start, end, -1, nodes);

	FOREACH(node, nodes, MAX(n, 0))
		if (*node >= 0)
			return *node;
	return -1;
}

/* The kernel calls the later parts of a huge page busy while it moves it, so it is asked again. */
int64_t tier_move(pid_t pid, uint64_t start, uint64_t end, int node)
{
	int nodes[PAGES_MAX];
	long n = move_range(pid, start, end, node, nodes);
	int64_t bytes = 0;

	if (n >= 0)
		n = move_range(pid, start, end, -1, nodes);
	FOREACH(found, nodes, MAX(n, 0))
		bytes += *found == node ? getpagesize() : 0;
	return n < 0 ? n : bytes;
}
