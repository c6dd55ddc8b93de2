/* SPDX-License-Identifier: MIT */
#pragma once

/* Runs the whole engine on a simulated program, and checks the promises of the event stream. */

#include "engine/engine.h"
#include "sim/sim.h"
#include "sim/truth.h"

#define WATCH_LOOPS_MAX 64

struct watched_loop {
	struct event_loop found; /* without its strings */
	char marker[32];
	char lost_reason[64];
	uint64_t parent; /* these four are the latest that it was given */
	bool main;
	double confidence;
	uint64_t total;
	uint64_t first_done;
	uint64_t done;
	uint64_t iterations_with_done; /* but the first event's */
	uint64_t iterations;
	uint64_t exact_iterations;
	uint64_t next_index;
	uint64_t first_reported_ns;
	uint64_t predicted; /* iterations whose prediction came by their middle */
};

struct watch {
	struct job_options options; /* a budget of 0 is the default */
	struct sim_config config;
	double hit_ns; /* 0 for what a virtual machine charges */

	struct truth truth; /* with the boundaries of every main loop; left empty if `no_truth` */
	bool no_truth;
	struct watched_loop loops[WATCH_LOOPS_MAX]; /* by id */
	uint64_t n_loops;
	uint64_t main_loop; /* now */
	uint64_t n_events[EVENT_END + 1];
	struct event_status summary; /* without its pointers */
	struct sim_totals totals;
	double overhead;
	size_t heap_half_way; /* bytes in use */
	size_t heap_at_end;
};

void watch_run(struct watch *watch, const struct sim_call *program);
void watch_done(struct watch *watch);

/* The summary's main loop, which must exist. */
const struct watched_loop *watch_main_loop(const struct watch *watch);
