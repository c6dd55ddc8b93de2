/* SPDX-License-Identifier: MIT */
#pragma once

/* The phases that a process remembers. A new one displaces the least recently used. */

#include "analysis/phase/label.h"
#include "analysis/phase/phases.h"
#include "analysis/phase/timing.h"

#define SIGNATURE_BINS 64

/* Hashed code addresses, counted. */
struct signature {
	float bins[SIGNATURE_BINS];
	float samples;
};

struct phase {
	uint64_t id;
	uint64_t used;
	bool pinned;      /* a part of the step, which is never displaced */
	bool interlude;   /* missing from most steps */
	uint64_t samples; /* less those that a step claimed later for other phases */
	struct profile profile;
	struct phase_timing timing;
	struct signature centre;       /* if windows found it */
	const struct function *anchor; /* if folding found it: its hottest function */
	uint64_t anchor_ip;
	uint64_t offset; /* where in that, if other phases share it */
	uint64_t labelled_samples;
	struct label label;
};

struct phase_table {
	struct job_ids *ids;
	uint64_t founded;
	uint64_t clock;
	size_t n_phases;
	struct phase phases[PHASES_MAX];
};

struct phase *phase_table_add(struct phase_table *table);

/* NULL if it has been displaced. */
struct phase *phase_table_find(struct phase_table *table, uint64_t id);

static inline void phase_table_touch(struct phase_table *table, struct phase *phase)
{
	phase->used = ++table->clock;
}

/* Phases that would have the same label are numbered. */
const char *phase_label(const struct phase_table *table, struct phase *phase);
