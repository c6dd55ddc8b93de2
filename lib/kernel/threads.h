/* SPDX-License-Identifier: MIT */
#pragma once

/* What each thread of a process is doing, by /proc. None is stopped or woken for it. */

#include "kernel/proc.h"
#include "model/record.h"

#define THREAD_PATH_SIZE 200

/* The most entries for threads, and the most descriptors that are looked at. */
#define THREADS_LISTED_MAX 4096

/* Plain data. One without a tid stands for an end of a pipe that the process holds. */
struct thread_entry {
	pid_t tid;
	struct record_thread thread; /* its pointers are NULL */
	char name[PROC_NAME_SIZE];
	char path[THREAD_PATH_SIZE];
	uint64_t pipe; /* its inode */
	bool writes;
};

/*
 * Returns a file of entries. Only `with_calls` do they tell of the system call that a thread is in,
 * which takes the right to debug it.
 */
int threads_list(pid_t pid, bool with_calls);
