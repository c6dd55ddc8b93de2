/* SPDX-License-Identifier: MIT */
/*
 * System calls speak the pids of the caller's namespace, and /proc those of the namespace that
 * mounted it. The line "NSpid" of a task's status lists its numbers from that one inwards.
 */

#include "kernel/namespace.h"
#include "compat/linux.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>

#define LEVELS_MAX 33 /* the kernel's limit, and the first one */

/* Returns how many numbers the file's NSpid line has. The lines before it have no useful bound. */
static int read_numbers(const char *path, pid_t ret[static LEVELS_MAX])
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	int n = 0;

	while (file && n == 0 && getline(&line, &capacity, file) > 0) {
		char *next = line + strlen("NSpid:");

		if (strncmp(line, "NSpid:", strlen("NSpid:")) != 0)
			continue;
		while (n < LEVELS_MAX && (ret[n] = (pid_t)strtol(next, &next, 10)) > 0)
			n++;
	}
	return n;
}

int namespace_proc_depth(void)
{
	static atomic_int levels;
	pid_t numbers[LEVELS_MAX];

	if (levels == 0)
		levels = read_numbers("/proc/self/status", numbers);
	return levels > 0 ? levels - 1 : -ENOENT;
}

pid_t namespace_from_proc(pid_t number)
{
	int depth = namespace_proc_depth();
	pid_t numbers[LEVELS_MAX];
	char path[32];

	if (depth <= 0)
		return number;
	snprintf(path, sizeof(path), "/proc/%d/status", number);
	return read_numbers(path, numbers) > depth ? numbers[depth] : 0;
}

/* A pidfd's entry in fdinfo has an NSpid line too. */
static pid_t find_process(pid_t pid)
{
	CLEANUP(closep) int pidfd = compat_pidfd_open(pid);
	pid_t numbers[LEVELS_MAX];
	char path[48];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
	return read_numbers(path, numbers) > 0 ? numbers[0] : -ESRCH;
}

static pid_t find_thread(pid_t process, pid_t tid)
{
	CLEANUP(closedirp) DIR *threads = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", process);
	threads = opendir(path);
	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);

		if (namespace_from_proc(number) == tid)
			return number;
	}
	return -ESRCH;
}

pid_t namespace_to_proc(pid_t pid, pid_t tid)
{
	pid_t process;

	if (namespace_proc_depth() <= 0)
		return tid;
	process = find_process(pid);
	return process < 0 || tid == pid ? process : find_thread(process, tid);
}

/* A kernel without time namespaces has no such file. */
int64_t namespace_clock_offset_ns(void)
{
	int64_t seconds, nanoseconds;
	char text[128];

	if (file_read_text(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof(text)) < 0 ||
	    sscanf(text, "monotonic %" SCNd64 " %" SCNd64, &seconds, &nanoseconds) != 2)
		return 0;
	return seconds * (int64_t)NS_PER_S + nanoseconds;
}
