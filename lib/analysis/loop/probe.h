/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * One breakpoint. The kernel allows it only the hits that were granted, and grants are paid from an
 * allowance that grows with time. A place that is hit rarely enough is thus watched without a
 * break, any other in bursts, and none at all once we stop granting.
 */

#include "model/control.h"

struct probe {
	struct control *control;
	uint64_t id;
	uint64_t granted; /* hits, in all */
	uint64_t n_hits;
	uint64_t resumes_at; /* the number of the first hit after the latest break */
	uint64_t resumed_ns; /* when that break ended */
	double allowance;
};

/* Sets the request's `hits`. */
int probe_init(struct probe *probe, struct control *control, struct marker_request request,
               uint64_t now_ns);
void probe_done(struct probe *probe);

/* Takes a hit. For the first after a break, returns when that ended; else 0. */
uint64_t probe_hit(struct probe *probe);

/* Adds to the allowance, and grants more hits when they are due. */
int probe_tend(struct probe *probe, double earned_hits);

/* Whether it has been armed ever since its last hit. */
static inline bool probe_is_unbroken(const struct probe *probe)
{
	return probe->n_hits < probe->granted && probe->n_hits != probe->resumes_at;
}
