/* SPDX-License-Identifier: MIT */
#include "analysis/loop/probe.h"
#include <math.h>

/* Enough for a verdict, and all that a hot loop gets to cost. */
#define BURST_HITS 16

/* Arming it again after a break costs about as much as so many hits. */
#define RESUME_HITS 8

int probe_init(struct probe *probe, struct control *control, struct marker_request request,
               uint64_t now_ns)
{
	*probe = (struct probe){
		.control = control,
		.id = request.id,
		.granted = BURST_HITS,
		.resumed_ns = now_ns,
		.allowance = MARKER_HITS_MAX,
	};
	request.hits = BURST_HITS;
	return control->marker_set(control, &request);
}

void probe_done(struct probe *probe)
{
	probe->control->marker_clear(probe->control, probe->id);
}

uint64_t probe_hit(struct probe *probe)
{
	probe->allowance--;
	return probe->n_hits++ == probe->resumes_at ? probe->resumed_ns : 0;
}

int probe_tend(struct probe *probe, double earned_hits)
{
	uint64_t left = less_by(probe->granted, probe->n_hits), now_ns;
	double hits;
	int r;

	probe->allowance = fmin(probe->allowance + earned_hits, MARKER_HITS_MAX);
	hits = floor(probe->allowance) - (double)left;
	if (probe->n_hits <= probe->resumes_at || hits < fmax(BURST_HITS, (double)left / 4))
		return 0;

	r = probe->control->marker_extend(probe->control, probe->id, (uint32_t)hits, &now_ns);
	if (r < 0)
		return r;

	if (r > 0 || left == 0) {
		probe->resumes_at = probe->granted;
		probe->resumed_ns = now_ns;
		probe->allowance -= RESUME_HITS;
	}
	probe->granted += (uint64_t)hits;
	return 0;
}
