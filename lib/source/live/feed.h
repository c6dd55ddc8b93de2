/* SPDX-License-Identifier: MIT */
#pragma once

/* The reading end of a job's BPF ring. It needs no bpf() call, so a worker can do without. */

#include "source/live/intake.h"
#include "wire.h"

struct feed {
	int ring_fd;
	struct wire_shared *shared; /* NULL without BPF */
	unsigned long *consumer;
	const unsigned long *producer;
	struct record_sink sink;
	int64_t clock_offset_ns;
	uint64_t dropped;
	bool off_rate; /* set when a thread's timer is found to run at a stale period */
};

/* Takes over the ring's descriptor from the reply to HANDLE_SOURCES. */
int feed_init(struct feed *feed, struct intake *intake, struct handle_reply *reply,
              struct record_sink sink);
void feed_done(struct feed *feed);

/* Has the sampler follow a guide in a process, until that ends or execs. */
void feed_guide(struct feed *feed, pid_t pid, const struct chain_guide *guide);

/* Gives the sink each record, and the totals that came with it as a RECORD_USAGE. */
void feed_collect(struct feed *feed);
