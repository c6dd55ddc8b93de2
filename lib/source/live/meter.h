/* SPDX-License-Identifier: MIT */
#pragma once

/* A process's totals and state from /proc and its cgroup: all of them, or those that BPF lacks. */

#include "kernel/cgroup.h"
#include "source/live/footprint.h"

struct meter {
	int stat_fd; /* these are negative until they are needed, or where they cannot be had */
	int io_fd;
	struct throttle throttle;
	uint64_t next_cgroup_ns;
	uint64_t ran_ns;        /* the latest reading that found more CPU time... */
	uint64_t running_ns;    /* ...and the one before it, after which the process still ran */
	uint64_t read_ns;       /* the latest of all */
	uint64_t huge_cpu_ns;   /* its CPU time when its huge pages were last counted */
	uint64_t survey_cpu_ns; /* and when its mappings are next to be surveyed */
	bool surveys;
	bool frozen;
	enum activity hold;
	struct record_usage usage;
	struct footprint footprint;
};

#define METER_INIT ((struct meter){ .stat_fd = -1, .io_fd = -1 })

void meter_done(struct meter *meter);

/*
 * Updates `usage`, and queues a RECORD_HOLD where that has changed. Its cgroups are looked at once
 * in `cgroup_interval_ns`. False for a process that is gone.
 */
bool meter_read(struct meter *meter, struct intake *intake, pid_t pid, uint64_t now_ns,
                uint64_t cgroup_interval_ns);

/* Adds what it knows to totals that came from BPF. */
void meter_complete(const struct meter *meter, struct record_usage *usage);
