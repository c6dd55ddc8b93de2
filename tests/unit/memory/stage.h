/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Plays a scripted program to the phase and memory analysers, with its steps given to them as a
 * detector would, and judges the second half of the run against the script.
 */

#include "analysis/memory/memory.h"
#include "analysis/phase/phases.h"
#include "util/clock.h"

/* Scripts are tables: they give the first members by position, and leave the rest out. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define STAGE_DATA UINT64_C(0x7f0000000000) /* one anonymous mapping of 16 TiB */
#define STAGE_KERNELS 8
#define STAGE_ARRAYS 3
#define STAGE_PHASES 256

struct stage_array {
	double start_mib;
	double size_mib;
	enum region_pattern pattern; /* 0 is a stream */
	bool write;
	double ring_mib; /* if not 0, addresses wrap to the start of the data here */
};

/* One run of some code. */
struct stage_kernel {
	unsigned function; /* below STAGE_KERNELS; named "f0" and so on */
	unsigned block;    /* of the function */
	double ms;         /* 0 leaves it out */
	unsigned callee; /* if not 0, a function that takes a third of its time, finely mixed in */
	double kernel_share;
	bool spinning;
	bool asleep; /* it has no samples, and the step's usage says so */
	struct instruction_mix mix;
	struct stage_array arrays[STAGE_ARRAYS];
};

struct stage_step {
	struct stage_kernel kernels[STAGE_KERNELS];
};

struct stage_config {
	struct stage_step (*script)(uint64_t index);
	uint64_t seed;
	unsigned steps;       /* 0 is 300 */
	double rate_hz;       /* after three seconds at 2 kHz; 0 is 150 */
	unsigned threads;     /* that all run the same; 0 is 1 */
	double boundary;      /* as a share of the step */
	unsigned move_at;     /* from this step on, a new loop has its boundary at the top */
	unsigned miscount_at; /* this boundary is missed */
	unsigned batch;       /* steps given at once; 0 is 1 */
	bool no_loop;         /* all samples go to windows */
	bool windows_first;   /* they do before each step as well */
	bool precise;         /* addresses come from hardware, in samples of their own */
	bool branches;        /* all code is at one address, and told apart by its branches */
};

struct stage_result {
	double precision; /* bytes, with each kernel counted in the step that holds its middle */
	double recall;
	double agreement;       /* share of time on which phases and kernels agree one to one */
	double next_phase_hits; /* share of phase events whose `next` came true */
	double duration_error;  /* mean, relative */
	double phase_list_hits; /* share of steps with just the predicted phases */
	double event_hz;
	double surprise;                    /* the greatest of either analyser */
	uint64_t last_new_region;           /* the step at which the last region id was given out */
	struct event_prediction prediction; /* the last */
	struct event_phase_profile profile[PHASES_MAX];
	size_t n_profile;
	struct event_score score;

	struct phases *phases;
	struct memory *memory;
	struct job_ids ids;
};

/* Also checks what must hold of every event, prediction and step. */
void stage_play(const struct stage_config *config, struct stage_result *ret);
void stage_result_done(struct stage_result *result);

/* Declares a result, and plays a configuration into it. */
#define PLAY(result, ...)                                      \
	CLEANUP(stage_result_done) struct stage_result result; \
	stage_play(&(struct stage_config){ __VA_ARGS__ }, &(result))

/* These fail the test if there is none. */
const struct event_region *stage_region_at(const struct stage_result *result, double mib);
const struct event_phase_profile *stage_phase(const struct stage_result *result, const char *label);

/* Fixed streams, two buffers in turn, a table read at random, and a window that slides and wraps.
 */
struct stage_step stage_solver(uint64_t index);

/* One long kernel between two short ones, and a rebuild in every 20th step. */
struct stage_step stage_dynamics(uint64_t index);
