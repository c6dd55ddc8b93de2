/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What has kept phased from seeing a program. A detector can only say what it saw, which would
 * blame the program, so a hindrance outranks its reason.
 */

#include "model/record.h"

/* Of a job, or of one process. Start from zero. */
struct hindrances {
	uint32_t met; /* a bit for each enum hindrance */
	uint64_t samples;
	uint64_t lost;
	uint64_t fair_ns; /* CPU time that was sampled as the search wished, and that was not */
	uint64_t starved_ns;
};

void hindrances_record(struct hindrances *hindrances, const struct record *record);

/* `starved` is for a sample taken while the budget allowed far less than was asked for. */
void hindrances_sample(struct hindrances *hindrances, uint64_t weight_ns, bool starved);

/* The cause and its remedy, or NULL where nothing stood in the way. */
const char *hindrances_reason(const struct hindrances *job, const struct hindrances *process);

/* The same for Python's frames alone, which are missed even where a loop is found. */
const char *hindrances_python_reason(const struct hindrances *process);
