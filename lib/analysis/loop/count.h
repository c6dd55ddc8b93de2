/* SPDX-License-Identifier: MIT */
#pragma once

/* The counting of one level: its probe, the latest hits, and the code that ran between them. */

#include "analysis/loop/counter.h"
#include "analysis/loop/judge.h"
#include "analysis/loop/probe.h"
#include "model/record.h"

#define COUNT_HITS 256
#define CODE_SET_WORDS 32

/* A time, and the same on two clocks of the thread's. */
struct instant {
	uint64_t time_ns;
	uint64_t own_ns;  /* stops while it waits for a core */
	uint64_t busy_ns; /* and while it sleeps */
};

struct hit {
	struct instant at;
	uint64_t resumed_ns; /* for the first after a break, when that ended; else 0 */
	bool estimated;
	bool novel; /* this and the next are of the round that it ends */
	struct round_profile profile;
};

struct count {
	struct probe probe;
	struct counter counter;
	struct instant began;
	struct instant tended;
	uint64_t resumed_ns;    /* of a break that no hit of this level has followed yet */
	uint64_t unbroken_from; /* the first hit after the latest break */
	uint64_t read_ns;
	uint64_t read_hits;       /* n_hits at that time */
	struct progress unplaced; /* a reading that hits yet to come may precede; else zeros */
	uint64_t n_hits;
	uint64_t last_own_ns; /* of the latest hit, also if it began only a part of a round */
	unsigned rereads;     /* since then */
	unsigned parts;       /* the hits that make one round */
	unsigned part;
	bool inherited;      /* from a main loop, which has settled that */
	enum mark_kind kind; /* this and the next are of the latest hit */
	uint64_t rounds_read;

	struct round_profile profile;

	/* Sets of hashes of functions: up to the present round, and with it. */
	uint64_t earlier_code[CODE_SET_WORDS];
	uint64_t seen_code[CODE_SET_WORDS];
	unsigned n_earlier_samples;
	unsigned n_samples;
	unsigned n_novel_samples;
	uint64_t n_all_samples;
	double novelty; /* as in the evidence; later samples weigh more */

	/* Where the making of steps stands. */
	struct cursor {
		uint64_t next_hit;
		struct instant last; /* boundary; zeros where the next hit begins afresh */
		uint64_t paused_ns;  /* long sleeps since then */
		double remainder;    /* of the estimates so far */
		bool reading;        /* steps come from the program's counter, not from hits */
		uint64_t rounds;     /* by that counter, at the last boundary */
	} cursor;

	struct hit hits[COUNT_HITS];
};

int count_new(struct control *control, const struct marker_request *request, struct instant now,
              struct count **ret);
void count_free(struct count *count);

/* For a loop with the same body: what the other has run is no new code. */
void count_inherit(struct count *count, const struct count *other);

/* `branch` tells apart the ways through the body that lead to one function, or is 0. */
void count_sample(struct count *count, const struct sample *sample, uint64_t branch);

/* Compares a reading with the hits, or keeps it until they have all come. */
void count_take_reading(struct count *count, const struct progress *progress);

/* Says that all hits before that time have been taken, and none since. */
void count_place_reading(struct count *count, uint64_t now_ns);

/* Comes before each count_hit(). */
void count_note_mark(struct count *count, const struct record_mark *mark);

/* Takes a hit of the probe, which may be another recursion's. Returns whether it begins a round. */
bool count_hit(struct count *count, struct instant at, bool own, bool bytecode);

/* From now on so many hits make one round. Those since the last break are counted anew. */
void count_in_parts(struct count *count, unsigned parts);

void count_evidence(const struct count *count, struct instant now, struct evidence *ret);

/* The median of the latest rounds, waits and all; 0 before the first. */
double count_period_ns(const struct count *count);

/* Hits count_oldest() to n_hits - 1 are kept. */
static inline uint64_t count_oldest(const struct count *count)
{
	return less_by(count->n_hits, COUNT_HITS);
}

static inline const struct hit *count_at(const struct count *count, uint64_t number)
{
	return &count->hits[number % COUNT_HITS];
}

static inline uint64_t count_last_ns(const struct count *count)
{
	return count->n_hits > 0 ? count_at(count, count->n_hits - 1)->at.time_ns : 0;
}
