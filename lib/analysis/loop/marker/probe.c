/* SPDX-License-Identifier: MIT */
#include "analysis/loop/marker/probe.h"
#include "util/clock.h"
#include <errno.h>

/* Enough intervals for a median, and all that a hot function gets to cost. */
#define BURST_HITS 16
#define BURST_HITS_MAX 64

/* A steady grant covers a second, as we may be kept from a core that long. */
#define STEADY_NS NS_PER_S
#define STEADY_HITS_MIN 32
#define STEADY_HITS_MAX 192

/* A grant reopens the event, which costs about as much as this many hits. */
#define GRANT_COST_HITS 8

/* The pace is that of the latest hits. */
#define PACE_HITS 64

int probe_new(const struct probe_target *target, const struct place *place, uint64_t now_ns,
              struct probe **ret)
{
	CLEANUP(freep) struct probe *probe = malloc(sizeof(*probe));
	struct marker_request request = {
		.id = ++*target->last_id,
		.pid = target->pid,
		.tid = target->tid,
		.address = place->address,
		.hits = BURST_HITS,
	};
	int r;

	if (!probe)
		return -ENOMEM;

	r = target->control->marker_set(target->control, &request);
	if (r < 0)
		return r;

	probe->control = target->control;
	probe->id = request.id;
	probe->place = *place;
	probe->set_ns = probe->grant_ns = now_ns;
	probe->granted = request.hits;
	probe->granted_before = probe->n_hits = 0;
	probe->ran_out = true;
	*ret = TAKE_PTR(probe);
	return 0;
}

void probe_free(struct probe *probe)
{
	if (probe)
		probe->control->marker_clear(probe->control, probe->id);
	free(probe);
}

static uint64_t last_hit_ns(const struct probe *probe)
{
	return probe->n_hits > 0 ? probe_at(probe, probe->n_hits - 1)->time_ns : 0;
}

bool probe_hit(struct probe *probe, uint64_t id, uint64_t time_ns)
{
	if (!probe || probe->id != id)
		return false;

	bool resumed = probe->n_hits == probe->granted_before && probe->ran_out;

	probe->log[probe->n_hits % PROBE_LOG] = (struct hit){
		.time_ns = MAX(time_ns, last_hit_ns(probe) + 1),
		.armed_ns = resumed ? MAX(probe->grant_ns, last_hit_ns(probe) + 1) : 0,
	};
	probe->n_hits++;
	return true;
}

void probe_presume(struct probe *probe, uint64_t time_ns)
{
	if (probe->n_hits >= probe->granted && time_ns > last_hit_ns(probe))
		probe->log[probe->n_hits++ % PROBE_LOG] = (struct hit){ time_ns, time_ns };
}

/* The mean time to a hit while the breakpoint was armed. */
static double pace_ns(const struct probe *probe)
{
	uint64_t n = MIN(probe->n_hits, PACE_HITS), armed_ns = 0;

	for (uint64_t i = probe->n_hits - n; i < probe->n_hits; i++) {
		const struct hit *hit = probe_at(probe, i);

		armed_ns += less_by(hit->time_ns, hit->armed_ns ?: probe_at(probe, i - 1)->time_ns);
	}
	return n > 0 ? (double)armed_ns / (double)n : 0;
}

int probe_tend(struct probe *probe, uint64_t now_ns, const struct hit_budget *budget)
{
	uint64_t last = probe->granted - probe->granted_before;
	uint64_t left = less_by(probe->granted, probe->n_hits);
	double affordable_ns = budget->hit_ns / budget->share, pace;
	double earned = (double)less_by(now_ns, probe->grant_ns) / affordable_ns - GRANT_COST_HITS;
	uint32_t hits = CLAMP(earned, BURST_HITS, BURST_HITS_MAX);
	int r;

	if (left > last * 3 / 4 || probe->n_hits < probe->granted_before)
		return 0;

	pace = pace_ns(probe);
	if (pace >= affordable_ns)
		hits = CLAMP(STEADY_NS / (pace + 1), STEADY_HITS_MIN, STEADY_HITS_MAX);
	else if (left > 0 || earned < BURST_HITS)
		return 0;

	r = probe->control->marker_extend(probe->control, probe->id, hits, &probe->grant_ns);
	if (r < 0)
		return r;

	probe->granted_before = probe->n_hits + left;
	probe->granted = probe->granted_before + hits;
	probe->ran_out = r > 0 || left == 0;
	return 0;
}

uint64_t probe_silence_ns(const struct probe *probe, uint64_t now_ns)
{
	if (probe->n_hits >= probe->granted)
		return 0;
	if (probe->n_hits == probe->granted_before)
		return less_by(now_ns, MAX(probe->grant_ns, last_hit_ns(probe)));
	return less_by(now_ns, last_hit_ns(probe));
}
