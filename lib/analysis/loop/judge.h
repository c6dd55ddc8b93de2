/* SPDX-License-Identifier: MIT */
#pragma once

/* Whether a loop's rounds are alike enough to be steps. A pure function of the evidence. */

#include "util/clock.h"
#include "util/macro.h"

#define EVIDENCE_ROUNDS 128

/* A shorter round cannot be told from the cost of its hit. */
#define ROUND_MIN_NS (50 * NS_PER_US)

/* On a log scale: no clock or machine makes rounds agree better than this for a reason. */
#define LENGTH_NOISE 0.15

/* In nats: the odds against chance are about 150 to 1. */
#define SUPPORT_NEEDED 5.0

/* A round so many times as long as any before is of another kind. */
#define OUTGROWN_FACTOR 4

#define PROFILE_BINS 64

/* A round's samples, by a hash of their function. */
struct round_profile {
	uint16_t bins[PROFILE_BINS];
};

/* Times leave out waits for a core, and the cost of the hits. */
struct evidence {
	struct round {
		double length_ns;
		double busy_ns; /* of that, not asleep */
		bool novel;     /* it ran mostly code that no earlier round did */
		const struct round_profile *profile;
	} rounds[EVIDENCE_ROUNDS]; /* the latest that were seen whole, the oldest first */
	size_t n_rounds;
	size_t n_unbroken; /* the last so many followed each other directly */
	bool ticked;
	bool estimated;  /* some rounds come from readings of a count */
	double novelty;  /* the share of recent samples in a function that no earlier one was in */
	double first_ns; /* from when counting began until the first hit */
	double open_ns;  /* since the last hit, or since counting began */
	unsigned attempts; /* earlier trials of this loop that failed */
};

enum verdict_kind {
	VERDICT_NONE,    /* it has not been counted */
	VERDICT_SILENT,  /* no round has ended */
	VERDICT_PENDING, /* more rounds may tell */
	VERDICT_STEPS,
	VERDICT_HOT,
	VERDICT_UNLIKE,
};

struct verdict {
	enum verdict_kind kind;
	size_t n_rounds;
	double certainty; /* that the rounds are alike, from 0 to 1 */
	bool seasoned;    /* alike for long enough that it is no passing spell */
	bool outgrown;    /* the present round dwarfs all before it */
	double mean_ns;   /* of the rounds that are alike */
	double share;     /* of the time, that those take */
	double longest_ns;
	double open_ns;
	double silent_ns; /* the longer of that and the wait for the first hit */
};

struct verdict judge(const struct evidence *evidence);

static inline bool verdict_rejects(const struct verdict *verdict)
{
	return verdict->kind == VERDICT_HOT || verdict->kind == VERDICT_UNLIKE;
}

/* Whether rounds keep ending, as far as is known. */
static inline bool verdict_ticks(const struct verdict *verdict)
{
	return verdict->kind > VERDICT_SILENT && !verdict->outgrown;
}
