/* SPDX-License-Identifier: MIT */
#include "kernel/proc.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* From the kernel's sched.h, which proc(5) refers to. */
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40

/* The fields of a stat file, as proc(5) numbers them. */
enum {
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
	STAT_USER_TICKS = 14,
	STAT_SYSTEM_TICKS = 15,
	STAT_RESIDENT_PAGES = 24,
};

void pids_done(struct pids *pids)
{
	free(pids->items);
	*pids = (struct pids){ 0 };
}

int pids_add(struct pids *pids, pid_t pid)
{
	int r = ARRAY_RESERVE(pids->items, pids->capacity, pids->count + 1);

	if (r == 0)
		pids->items[pids->count++] = pid;
	return r;
}

int proc_open(pid_t pid, pid_t tid, const char *name, int flags)
{
	char path[PATH_MAX + 64];
	int fd;

	if (tid > 0)
		snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);
	else
		snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	fd = open(path, flags | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	return fd;
}

static FILE *proc_fopen(pid_t pid, pid_t tid, const char *name)
{
	CLEANUP(closep) int fd = proc_open(pid, tid, name, O_RDONLY);
	FILE *file;

	if (fd < 0) {
		errno = -fd;
		return NULL;
	}
	file = fdopen(fd, "r");
	if (file)
		TAKE_FD(fd);
	return file;
}

ssize_t proc_read(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
	CLEANUP(closep) int fd = proc_open(pid, tid, name, O_RDONLY);

	return fd < 0 ? fd : fd_read_text(fd, text, size);
}

int proc_parse_stat(const char *text, struct proc_stat *ret)
{
	/* A name may hold spaces and brackets of its own. */
	const char *name = strchr(text, '('), *name_end = strrchr(text, ')'), *next;
	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
	uint64_t fields[STAT_RESIDENT_PAGES + 1];

	if (!name || !name_end || name_end < name || strlen(name_end) < strlen(") S"))
		return -EBADMSG;
	next = name_end + strlen(") S");
	for (size_t i = STAT_PPID; i < ELEMENTSOF(fields); i++) {
		char *end;

		fields[i] = strtoull(next, &end, 10);
		if (end == next)
			return -EBADMSG;
		next = end;
	}
	*ret = (struct proc_stat){
		.ppid = (pid_t)fields[STAT_PPID],
		.exiting = fields[STAT_FLAGS] & PF_EXITING,
		.has_execd = !(fields[STAT_FLAGS] & PF_FORKNOEXEC),
		.minor_faults = fields[STAT_MINOR_FAULTS],
		.major_faults = fields[STAT_MAJOR_FAULTS],
		.user_ns = fields[STAT_USER_TICKS] * tick_ns,
		.system_ns = fields[STAT_SYSTEM_TICKS] * tick_ns,
		.resident_bytes = fields[STAT_RESIDENT_PAGES] * getpagesize(),
	};
	text_copy(ret->name, MIN(sizeof(ret->name), (size_t)(name_end - name)), name + 1);
	return 0;
}

int proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *ret)
{
	char text[1024];
	ssize_t n = proc_read(pid, tid, "stat", text, sizeof(text));

	return n < 0 ? (int)n : proc_parse_stat(text, ret);
}

static const char *after_key(const char *text, const char *key)
{
	for (const char *found = text; (found = strstr(found, key)); found++)
		if (found == text || found[-1] == '\n')
			return found + strlen(key);
	return "";
}

uint64_t proc_value(const char *text, const char *key)
{
	return strtoull(after_key(text, key), NULL, 10);
}

bool proc_has_thread(pid_t pid, pid_t tid)
{
	CLEANUP(closep) int fd = proc_open(pid, tid, "", O_PATH);

	return fd >= 0;
}

int proc_list_threads(pid_t pid, struct pids *threads)
{
	CLEANUP(closedirp) DIR *directory = NULL;
	const struct dirent *entry;
	char path[32];
	int r = 0;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	directory = opendir(path);
	if (!directory)
		return errno == ENOENT ? -ESRCH : -errno;
	while (r == 0 && (entry = readdir(directory)))
		if (entry->d_name[0] != '.')
			r = pids_add(threads, (pid_t)strtol(entry->d_name, NULL, 10));
	return r;
}

int proc_list_children(pid_t pid, pid_t tid, struct pids *children)
{
	CLEANUP(fclosep) FILE *file = proc_fopen(pid, tid, "children");
	int child, r = 0;

	if (!file)
		return -errno;
	while (r == 0 && fscanf(file, "%d", &child) == 1)
		r = pids_add(children, child);
	return r;
}

static bool ids_differ(const char *status, const char *key)
{
	char *end;
	unsigned long real = strtoul(after_key(status, key), &end, 10);

	return real != strtoul(end, NULL, 10);
}

bool proc_is_setid(pid_t pid)
{
	char status[1024];

	return proc_read(pid, 0, "status", status, sizeof(status)) > 0 &&
	       (ids_differ(status, "Uid:") || ids_differ(status, "Gid:"));
}

/* The way without privileges. Of deleted files it reaches only the program itself. */
static int open_by_path(pid_t pid, const char *path)
{
	char link[32], name[PATH_MAX + 8] = { 0 };

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	if (readlink(link, name, sizeof(name) - 1) > 0 && streq(name, path))
		return proc_open(pid, 0, "exe", O_PATH);
	snprintf(name, sizeof(name), "root%s", path);
	return proc_open(pid, 0, name, O_PATH);
}

int proc_open_mapped(pid_t pid, uint64_t address)
{
	CLEANUP(fclosep) FILE *maps = proc_fopen(pid, 0, "maps");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;

	if (!maps)
		return -errno;
	while (getline(&line, &capacity, maps) > 0) {
		char name[64], *rest, *path;
		unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
		int fd;

		if (address >= end)
			continue;
		path = strchr(rest, '/');
		if (address < start || !path)
			break;
		path[strcspn(path, "\n")] = '\0';
		snprintf(name, sizeof(name), "map_files/%lx-%lx", start, end);
		fd = proc_open(pid, 0, name, O_PATH);
		return fd == -EPERM ? open_by_path(pid, path) : fd;
	}
	return -ENOENT;
}
