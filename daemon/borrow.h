/* SPDX-License-Identifier: MIT */
#pragma once

#include "identity.h"

/* A function to run with a task's rights to files instead of the broker's. */
struct borrower {
	int (*call)(struct borrower *borrower);
	uint64_t cpu_ns; /* that it took */
};

/* Waits for it, and returns its result. `task_fd` is from identity_open(). */
int borrow_rights(int task_fd, struct borrower *borrower);
