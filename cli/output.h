/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Every file that a command writes is opened here. A log or a recording may stand for days of
 * computing, and in "model --extrap *.jsonl" the shell makes one the output. So it is replaced only
 * by another of its kind, and then stays as PATH.old.
 */

#include "log/reader.h"
#include <stdio.h>

struct output {
	const char *path;
	int fd;         /* appends; output_begin() may change it */
	int old_fd;     /* keeps the lock on the file that was put aside */
	char *existing; /* the true path of a file with something in it, until output_begin() */
	enum content content;
	bool regular; /* a file of our own: no pipe, device or standard stream */
	bool created;
	bool begun;
};

#define OUTPUT_NONE ((struct output){ .fd = -1, .old_fd = -1 })

/*
 * Opens and locks a file, or for "-" standard output, and changes nothing in it. The path must
 * outlast the output. Gives -EEXIST for a file that is too precious, -EBUSY for one being written.
 */
int output_open(struct output *output, const char *path, enum content content, struct error *error);

/* Makes way for the first write. Later calls do nothing. */
int output_begin(struct output *output, struct error *error);

/* Removes a file that it created and never began. */
void output_done(struct output *output);

/* These print their error, and return an exit status. The first lets a command refuse early. */
int output_check(const char *command, const char *path, enum content content);
int output_create(const char *command, const char *path, enum content content, FILE **ret);
