/* SPDX-License-Identifier: MIT */
#pragma once

/* What /proc tells anyone about a task, by our own pids. A task that is gone gives -ESRCH. */

#include "util/debuglink.h"
#include <sys/ioctl.h>
#include <sys/types.h>

#define PROC_NAME_SIZE 16

struct proc_stat {
	char name[PROC_NAME_SIZE];
	pid_t ppid;
	char state;
	bool exiting;
	bool stopped;   /* by a signal or a tracer */
	bool has_execd; /* since its fork */
	uint64_t minor_faults;
	uint64_t major_faults;
	uint64_t user_ns; /* these two move in steps of 10 ms */
	uint64_t system_ns;
	uint64_t born_ns; /* on CLOCK_BOOTTIME */
	uint64_t resident_bytes;
};

/* PIDFD_GET_INFO, which tells of an exit since Linux 6.15. Older headers lack it. */
struct pidfd_exit {
	uint64_t mask;
	uint8_t others[52];
	int32_t status;
};

#define PIDFD_GET_EXIT _IOWR(0xff, 11, struct pidfd_exit)

struct pids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

void pids_done(struct pids *pids);
int pids_add(struct pids *pids, pid_t pid);

/* A file of a thread, or with tid 0 of the whole process. */
int proc_open(pid_t pid, pid_t tid, const char *name, int flags);
ssize_t proc_read(pid_t pid, pid_t tid, const char *name, char *text, size_t size);

int proc_parse_stat(const char *text, struct proc_stat *ret);
int proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *ret);

/* The number after a key that starts a line, or 0. */
uint64_t proc_value(const char *text, const char *key);

bool proc_has_thread(pid_t pid, pid_t tid);

/*
 * The first thread that has not exited. A main thread that has shows nothing of the process's
 * memory, command line or root any more, so those are read through this one.
 */
pid_t proc_live_thread(pid_t pid);

/* Through a live thread. 0 for a process that is gone. */
uint64_t proc_resident_bytes(pid_t pid);

/* These add to the list. */
int proc_list_threads(pid_t pid, struct pids *threads);
int proc_list_children(pid_t pid, pid_t tid, struct pids *children);

/* Whether its real and effective ids differ, as after the exec of a setuid or setgid program. */
bool proc_is_setid(pid_t pid);

/* What wait() says of a process that has ended, or a negative errno where that cannot be known. */
int proc_wait_status(pid_t pid, int pidfd);

/* What its pidfd would tell by being readable. */
bool proc_has_ended(pid_t pid);

/* An O_PATH descriptor of the file that a live thread has mapped at an address. `end` is a guess.
 */
int proc_open_mapped(pid_t pid, pid_t tid, uint64_t address, uint64_t end);

/* As debuglink_open() for that file, under the process's root. */
int proc_open_debug(pid_t pid, pid_t tid, uint64_t address, uint64_t end,
                    const struct debuglink *link, int ret[static DEBUGLINK_PLACES]);
