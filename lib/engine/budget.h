/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Keeps the cost of watching a job to a share of its CPU time. A job gets the budget of its first
 * ten seconds in advance, from which learning may spend at once. After that it spends less than it
 * earns, and saves up for the next surprise. Only following steps in samples, where there is
 * no other way to them, may borrow from the budget of the first 75 seconds, and that is paid back.
 */

#include "analysis/loop/detectors.h"
#include "model/control.h"

struct budget {
	double share;
	struct costs costs; /* as of the last settlement */
	bool reading;       /* there have been hits that were not trapped */
	uint64_t attach_ns; /* our CPU time before the first */
	double credit_ns;
	double job_ns;
	double spent_ns;

	/* Since the last settlement. */
	double new_job_ns;
	double new_samples;
	double new_memory_samples; /* among those */
	double new_samples_ns;
	double new_hits_ns;

	/* Decaying sums, for what is being spent now. */
	double recent_job_ns;
	double recent_spent_ns;
	double recent_own_ns;
	double recent_hits_ns;
	double recent_samples;
	double recent_memory_samples;
};

void budget_init(struct budget *budget, double share);

void budget_sample(struct budget *budget, uint64_t weight_ns, bool with_stack);

/* One of a load or store. These come on top of the rate that is asked for. */
void budget_memory_sample(struct budget *budget);

/* For CPU time of the job that no sample stands for. */
void budget_earn(struct budget *budget, uint64_t cpu_ns);

/* One that was not trapped was made from readings, which show in our own CPU time. */
void budget_hit(struct budget *budget, bool trapped);
void budget_settle(struct budget *budget, const struct costs *costs);

/* As much of the rate that is asked for as can be paid. */
double budget_rate_hz(const struct budget *budget, const struct demand *demand);

/* `urgent` is for a job that acts on each boundary. */
struct marker_budget budget_for_markers(const struct budget *budget, bool urgent);

/* The cost over the job's CPU time, in all and of late. NaN before the job has used any. */
double budget_overhead(const struct budget *budget);
double budget_recent_overhead(const struct budget *budget);
