/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What the simulator's own files share. A function's own work runs in its first SITE_SIZE bytes.
 * Each call that it makes has a site of that size after them: a loop head, then the return
 * address, then the work of a block.
 */

#include "sim.h"
#include "util/map.h"
#include "util/rng.h"

#define FUNCTIONS_MAX 128
#define SITES_MAX 63
#define SITE_SIZE 0x100
#define SITE_RETURN 0x10
#define SITE_TIGHT 0x20 /* to the end of the first cache line */
#define SITE_LINE 0x40
#define SITE_WORK 0x80
#define MARKERS_MAX 4
#define FRAME_SIZE 0x100

struct sim_function {
	struct function function;
	size_t n_sites;
	size_t n_loops;
	struct sim_loop {
		uint64_t head;
		uint64_t tail;
		const struct sim_call *call;
	} loops[SITES_MAX];
};

/* The place and the counts of one sim_call. */
struct site {
	uint64_t tail;                   /* if it is repeated */
	const struct function *function; /* that does its work */
	uint64_t address;
	uint64_t visits;
	uint64_t calls;
	uint64_t rounds; /* begun */
};

struct sim {
	struct image image;
	struct control control;
	struct sim_config config;
	struct sim_totals totals;
	const struct sim_call *program;
	const struct sim_observer *observer;

	struct sim_function functions[FUNCTIONS_MAX];
	size_t n_functions;
	struct map sites;                           /* by the address of the sim_call */
	struct marker_request markers[MARKERS_MAX]; /* free where the address is 0 */
	bool stacks;

	/* Two generators, so that the program runs the same however it is watched. */
	struct rng program_rng;
	struct rng sampler_rng;

	struct frame frames[STACK_FRAMES_MAX]; /* outermost first */
	size_t depth;
	uint64_t sample_period_ns;
	uint64_t sample_cpu_ns; /* these three are when the next is due */
	uint64_t pause_cpu_ns;
	uint64_t tick_ns;
	uint64_t lost;
};

void sim_plan_sample(struct sim *sim);
