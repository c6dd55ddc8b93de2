/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A seeded simulation of one thread that runs a program with known answers. The program is a tree
 * of calls. Running it moves a virtual clock, and yields the samples, stacks and records that a
 * live source would. An observer may use the control from within any of its callbacks.
 */

#include "model/control.h"
#include "model/image.h"
#include "util/clock.h"

#define SIM_PID 1000 /* also the thread's id */
#define SIM_START_NS (100 * NS_PER_S)
#define SIM_DATA_START UINT64_C(0x7f0000000000) /* of the one data mapping */
#define SIM_DATA_SIZE (64 * GIB)
#define SIM_ARRAYS_MAX 3

/* Memory that a call sweeps from end to end in the course of its work. */
struct sim_array {
	uint64_t offset; /* from SIM_DATA_START */
	uint64_t size;
	bool random; /* touched anywhere, in no order */
	bool write;
	uint64_t stride; /* each call moves it on by this, */
	unsigned places; /* and back after so many calls; 0 for never */
};

/* First works, then sleeps, then makes its `calls`. */
struct sim_call {
	const char
		*name; /* calls with one name share a function; "" is a block within the caller */
	uint64_t work_ns;
	uint64_t sleep_ns;
	unsigned repeat; /* made so many times in a row; 0 is once */
	unsigned every;  /* made only on each nth visit */
	unsigned after;  /* made only after so many visits, */
	unsigned until;  /* and only in the first so many; 0 is all */
	double chance;   /* made only with this probability; 0 is always */
	double spread;   /* each time, its times and its callees' are scaled by 1 +- up to this */
	double drift;    /* they grow by this share of their first value each time */
	bool step;       /* each entry is reported as the start of a true step */
	bool pick;       /* makes one of its `calls`, at random */
	bool in_turn;    /* or the next of them each time */
	bool tight;      /* its work lies in the cache line of its start */
	bool kernel;
	bool epoch;               /* that is the program's name for its rounds */
	bool counted;             /* the image can read its count and total */
	unsigned unreadable_from; /* but not from this round on; 0 for always */
	unsigned doubles_from;    /* from this round on its counter moves by two; 0 for never */
	enum function_role role;
	struct sim_array arrays[SIM_ARRAYS_MAX];
	const struct sim_call *calls; /* ended by one without a name */
};

#define SIM_CALLS(...) ((const struct sim_call[]){ __VA_ARGS__, { 0 } })

struct sim_config {
	uint64_t seed;
	double rate_hz;    /* until the control sets another; periods vary by 10% */
	double time_scale; /* multiplies the program's times; 0 is 1 */
	double jitter;     /* relative deviation of each piece of work */
	uint64_t limit_ns; /* ends the run early; 0 for never */
	bool no_addresses; /* else 70% of samples have them */
	bool no_breakpoints;
	uint64_t pause_every_ns; /* the thread loses its core at random, on average so often, */
	uint64_t pause_ns;       /* for so long */
	uint64_t loss_every_ns;  /* the last `loss_ns` of each such span lose samples */
	uint64_t loss_ns;
};

/* Any callback may be NULL. */
struct sim_observer {
	void *context;

	/* `stack` is NULL while the control has turned stacks off. */
	void (*sample)(void *context, const struct sample *sample, const struct stack *stack);

	/* SAMPLE (just before the call above), MARK, WAIT and GAP. */
	void (*record)(void *context, const struct record *record);

	/* Returns the time of the next tick. */
	uint64_t (*tick)(void *context, uint64_t now_ns);

	/* The truth: a call with `step` is entered, and any call's own work has ended. */
	void (*step)(void *context, const struct sim_call *call, uint64_t time_ns);
	void (*worked)(void *context, const struct sim_call *call, uint64_t start_ns,
	               uint64_t end_ns);
};

struct sim_totals {
	uint64_t now_ns;
	uint64_t cpu_ns;
	uint64_t steps;
	uint64_t samples;
	uint64_t stack_samples; /* of those */
	uint64_t hits;
	uint64_t slowed_ns; /* tight work that began beside an armed marker */
	uint64_t advice;    /* requests */
	double rate_hz;
};

struct sim;

/* Aborts when out of memory. The program must outlast the simulation. */
struct sim *sim_new(const struct sim_call *program, const struct sim_config *config);
void sim_free(struct sim *sim);
DEFINE_CLEANUP(struct sim *, sim_free);

void sim_run(struct sim *sim, const struct sim_observer *observer);

struct image *sim_image(struct sim *sim);

/* Has four markers. They fire on function entries, return addresses and the image's loop heads. */
struct control *sim_control(struct sim *sim);

const struct sim_totals *sim_totals(const struct sim *sim);
