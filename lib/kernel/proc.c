/* SPDX-License-Identifier: MIT */
#include "kernel/proc.h"
#include "kernel/namespace.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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
	STAT_START_TICKS = 22,
	STAT_RESIDENT_PAGES = 24,
	STAT_WAITING = 35,
	STAT_EXIT_CODE = 52,
};

#define PIDFD_MASK_EXIT 8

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

/* By /proc's own numbers. A thread's number alone leads to the files of its process. */
static int open_numbered(pid_t process, pid_t thread, const char *name, int flags)
{
	char path[PATH_MAX + 64];
	int fd;

	if (process < 0 || thread < 0)
		return -ESRCH;
	if (thread > 0)
		snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", process, thread, name);
	else
		snprintf(path, sizeof(path), "/proc/%d/%s", process, name);
	fd = open(path, flags | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	return fd;
}

int proc_open(pid_t pid, pid_t tid, const char *name, int flags)
{
	return open_numbered(namespace_to_proc(pid, pid), tid > 0 ? namespace_to_proc(pid, tid) : 0,
	                     name, flags);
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
		.ppid = namespace_from_proc((pid_t)fields[STAT_PPID]),
		.state = name_end[2],
		.exiting = fields[STAT_FLAGS] & PF_EXITING,
		.stopped = name_end[2] == 'T' || name_end[2] == 't',
		.has_execd = !(fields[STAT_FLAGS] & PF_FORKNOEXEC),
		.minor_faults = fields[STAT_MINOR_FAULTS],
		.major_faults = fields[STAT_MAJOR_FAULTS],
		.user_ns = fields[STAT_USER_TICKS] * tick_ns,
		.system_ns = fields[STAT_SYSTEM_TICKS] * tick_ns,
		.born_ns = fields[STAT_START_TICKS] * tick_ns,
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

static int add_listed(struct pids *pids, pid_t number)
{
	pid_t pid = namespace_from_proc(number);

	return pid > 0 ? pids_add(pids, pid) : 0;
}

int proc_list_threads(pid_t pid, struct pids *threads)
{
	CLEANUP(closep) int fd = proc_open(pid, 0, "task", O_RDONLY | O_DIRECTORY);
	CLEANUP(closedirp) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	int r = 0;

	if (!directory)
		return fd < 0 ? fd : -errno;
	TAKE_FD(fd);
	while (r == 0 && (entry = readdir(directory)))
		if (entry->d_name[0] != '.')
			r = add_listed(threads, (pid_t)strtol(entry->d_name, NULL, 10));
	return r;
}

int proc_list_children(pid_t pid, pid_t tid, struct pids *children)
{
	CLEANUP(fclosep) FILE *file = proc_fopen(pid, tid, "children");
	int child, r = 0;

	if (!file)
		return -errno;
	while (r == 0 && fscanf(file, "%d", &child) == 1)
		r = add_listed(children, child);
	return r;
}

/* Returns 1, 0 or a negative errno. No lock that the task can hold delays this file. */
static int has_memory(pid_t pid, pid_t tid)
{
	char size[2];
	ssize_t n = proc_read(pid, tid, "statm", size, sizeof(size));

	return n <= 0 ? (int)n : size[0] != '0';
}

pid_t proc_live_thread(pid_t pid)
{
	CLEANUP(pids_done) struct pids threads = { 0 };
	int r = has_memory(pid, pid);

	if (r != 0)
		return r < 0 ? r : pid;
	proc_list_threads(pid, &threads);
	FOREACH(tid, threads.items, threads.count)
		if (has_memory(pid, *tid) > 0)
			return *tid;
	return -ESRCH;
}

uint64_t proc_resident_bytes(pid_t pid)
{
	char text[128];

	if (proc_read(pid, proc_live_thread(pid), "statm", text, sizeof(text)) <= 0)
		return 0;
	return strtoull(text + strcspn(text, " "), NULL, 10) * getpagesize();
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

static uint64_t stat_field(const char *text, int field)
{
	const char *next = strrchr(text, ')');

	for (int i = STAT_PPID - 1; next && i <= field; i++)
		next = strchr(next + 1, ' ');
	return next ? strtoull(next, NULL, 10) : 0;
}

static bool is_zombie(const char *stat)
{
	const char *name_end = strrchr(stat, ')');

	return name_end && name_end[1] && name_end[2] == 'Z';
}

/* A zombie has no working directory, but the kernel looks at our rights first. */
static bool may_look_at_zombie(pid_t pid)
{
	CLEANUP(closep) int folder_fd = proc_open(pid, 0, ".", O_PATH);
	char target;

	return folder_fd >= 0 && readlinkat(folder_fd, "cwd", &target, 1) < 0 && errno == ENOENT;
}

bool proc_has_ended(pid_t pid)
{
	CLEANUP(pids_done) struct pids threads = { 0 };
	char text[1024];
	ssize_t n = proc_read(pid, 0, "stat", text, sizeof(text));

	if (n < 0 || !is_zombie(text))
		return n == -ESRCH;
	proc_list_threads(pid, &threads);
	return threads.count <= 1;
}

/* A zombie has it in /proc until its parent has waited, and from then on the pidfd has. */
int proc_wait_status(pid_t pid, int pidfd)
{
	struct pidfd_exit info = { .mask = PIDFD_MASK_EXIT };
	char text[1024];
	ssize_t n = proc_read(pid, 0, "stat", text, sizeof(text));

	if (ioctl(pidfd, PIDFD_GET_EXIT, &info) == 0 && info.mask & PIDFD_MASK_EXIT)
		return info.status;
	if (n < 0)
		return (int)n;

	/* Both fields read as 0 to one who may not look, and before Linux 5.16 the first to all. */
	if (!(stat_field(text, STAT_FLAGS) & PF_EXITING) ||
	    !(stat_field(text, STAT_WAITING) || (is_zombie(text) && may_look_at_zombie(pid))))
		return -EACCES;
	return (int)stat_field(text, STAT_EXIT_CODE);
}

/* The way without privileges. Of deleted files it reaches only the program itself. */
static int open_by_path(pid_t number, const char *path)
{
	char link[32], name[PATH_MAX + 8] = { 0 };

	snprintf(link, sizeof(link), "/proc/%d/exe", number);
	if (readlink(link, name, sizeof(name) - 1) > 0 && streq(name, path))
		return open_numbered(number, 0, "exe", O_PATH);
	snprintf(name, sizeof(name), "root%s", path);
	return open_numbered(number, 0, name, O_PATH);
}

struct mapped {
	char entry[64]; /* under /proc/PID */
	char path[PATH_MAX];
};

static bool read_link(pid_t number, const char *entry, char path[static PATH_MAX])
{
	char link[96];
	ssize_t n;

	snprintf(link, sizeof(link), "/proc/%d/%s", number, entry);
	n = readlink(link, path, PATH_MAX - 1);
	path[MAX(n, 0)] = '\0';
	return n > 0;
}

static bool is_mapped(pid_t number, uint64_t start, uint64_t end, struct mapped *ret)
{
	snprintf(ret->entry, sizeof(ret->entry), "map_files/%" PRIx64 "-%" PRIx64, start, end);
	return read_link(number, ret->entry, ret->path);
}

static int search_mapped(pid_t pid, pid_t tid, uint64_t address, struct mapped *ret)
{
	CLEANUP(fclosep) FILE *maps = proc_fopen(pid, tid, "maps");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;

	if (!maps)
		return -errno;
	while (getline(&line, &capacity, maps) > 0) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);

		if (address >= end)
			continue;
		if (address >= start && is_mapped(namespace_to_proc(pid, tid), start, end, ret))
			return 0;
		break;
	}
	return -ENOENT;
}

static int find_mapped(pid_t pid, pid_t tid, uint64_t address, uint64_t end, struct mapped *ret)
{
	return is_mapped(namespace_to_proc(pid, tid), address, end, ret)
	               ? 0
	               : search_mapped(pid, tid, address, ret);
}

int proc_open_mapped(pid_t pid, pid_t tid, uint64_t address, uint64_t end)
{
	pid_t number = namespace_to_proc(pid, tid);
	struct mapped mapped;
	int r;

	r = find_mapped(pid, tid, address, end, &mapped);
	if (r < 0)
		return r;
	r = open_numbered(number, 0, mapped.entry, O_PATH);
	return r == -EPERM ? open_by_path(number, mapped.path) : r;
}

/* /proc gives paths as from our root, where it can. A chroot's own path then begins each. */
int proc_open_debug(pid_t pid, pid_t tid, uint64_t address, uint64_t end,
                    const struct debuglink *link, int ret[static DEBUGLINK_PLACES])
{
	pid_t number = namespace_to_proc(pid, tid);
	CLEANUP(closep) int root_fd = open_numbered(number, 0, "root", O_PATH);
	struct mapped mapped;
	char root[PATH_MAX];
	size_t length;
	int r;

	if (root_fd < 0)
		return root_fd;
	r = find_mapped(pid, tid, address, end, &mapped);
	if (r < 0)
		return r;

	length = read_link(number, "root", root) ? strlen(root) : 0;
	if (strncmp(mapped.path, root, length) != 0 || mapped.path[length] != '/')
		length = 0;
	return (int)debuglink_open(link, root_fd, mapped.path + length, ret);
}
