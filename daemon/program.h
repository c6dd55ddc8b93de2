/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds, starts and collects the programs that do the broker's work without its privileges. */

#include "util/error.h"
#include <sys/types.h>
#include <systemd/sd-event.h>

/* A program's end of its SOCK_SEQPACKET socket. */
#define PROGRAM_FD 3

/* The broker holds it open, so an upgrade cannot pair it with a program of another version. */
int program_open(const char *name, struct error *error);

/* Start from zeros. Each source is NULL once it is finished with. */
struct program {
	const char *name;
	pid_t pid;
	sd_event_source *child;
	sd_event_source *channel;
};

struct program_config {
	const char *name;
	const void *setup; /* the first message */
	size_t setup_size;
	const int *fds;
	size_t n_fds;
	sd_event_io_handler_t on_channel; /* for EPOLLIN, with the program as its context */
};

int program_start(struct program *program, sd_event *event, int program_fd,
                  const struct program_config *config);
void program_kill(struct program *program);

/* Kills it too. */
void program_done(struct program *program);
