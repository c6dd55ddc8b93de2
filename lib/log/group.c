/* SPDX-License-Identifier: MIT */
#include "log/group.h"
#include "util/text.h"

static bool goes_on(const struct group *group, const struct event_iteration *next)
{
	const struct event_iteration *sum = &group->sum;

	return next->index == sum->index + sum->count && next->start_ns == sum->end_ns &&
	       next->late == sum->late && !next->counters == !group->has_counters &&
	       (next->usage ? next->usage->accounting : 0) == group->usage.accounting &&
	       (!next->counters || next->counters->n_counts == group->counters.n_counts);
}

static void add_usage(struct event_usage *sum, const struct event_usage *usage)
{
	sum->accounting = usage->accounting;
	for (const struct field *field = event_usage_fields; field->key; field++)
		if (field->type == FIELD_COUNT)
			*(uint64_t *)((char *)sum + field->offset) +=
				*(const uint64_t *)((const char *)usage + field->offset);
}

static void add_phase(struct group *group, const struct event_phase_time *time)
{
	size_t i = 0;

	while (i < group->sum.n_phases && group->phases[i].phase != time->phase)
		i++;
	group->sum.n_phases = MAX(group->sum.n_phases, i + 1);
	group->phases[i].phase = time->phase;
	group->phases[i].duration_ns += time->duration_ns;
}

/* Rates are weighted by time. */
static void add_counters(struct group *group, const struct event_iteration *next)
{
	const struct event_counters *counters = next->counters;
	struct event_counters *sum = &group->counters;
	double weight = (double)(next->end_ns - next->start_ns) /
	                (double)(next->end_ns - group->sum.start_ns);

	group->has_counters = true;
	sum->ipc += weight * (counters->ipc - sum->ipc);
	sum->cache_mpki += weight * (counters->cache_mpki - sum->cache_mpki);
	sum->branch_mpki += weight * (counters->branch_mpki - sum->branch_mpki);
	sum->cpi_cv = counters->cpi_cv;
	sum->n_counts = counters->n_counts;
	for (size_t i = 0; i < counters->n_counts; i++) {
		text_copy(group->counts[i].name, sizeof(group->counts[i].name),
		          counters->counts[i].name);
		group->counts[i].value += counters->counts[i].value;
	}
}

bool group_add(struct group *group, const struct event *event)
{
	const struct event_iteration *next = &event->iteration;
	struct event_iteration *sum = &group->sum;

	if (next->count == 0 || next->end_ns <= next->start_ns ||
	    (sum->count > 0 && !goes_on(group, next)) ||
	    sum->n_phases + next->n_phases > GROUP_PHASES_MAX ||
	    (next->counters && next->counters->n_counts > GROUP_COUNTS_MAX))
		return false;

	if (sum->count == 0)
		*sum = (struct event_iteration){ next->loop, next->index,
			                         .start_ns = next->start_ns, .exact = true,
			                         .late = next->late };
	group->time_ns = event->time_ns;
	sum->count += next->count;
	sum->end_ns = next->end_ns;
	sum->exact &= next->exact;
	sum->done = next->done ?: sum->done ? sum->done + next->count : 0;
	if (next->usage)
		add_usage(&group->usage, next->usage);
	FOREACH(time, next->phases, next->n_phases)
		add_phase(group, time);
	if (next->counters)
		add_counters(group, next);
	return true;
}

void group_close(struct group *group, uint64_t pid, const struct event_sink *sink)
{
	struct event event = { EVENT_ITERATION, .time_ns = group->time_ns, .pid = pid,
		               .iteration = group->sum };
	struct event_counters counters = group->counters;
	struct named_real counts[GROUP_COUNTS_MAX];

	if (group->sum.count == 0)
		return;

	for (size_t i = 0; i < counters.n_counts; i++)
		counts[i] = (struct named_real){ group->counts[i].name, group->counts[i].value };
	counters.counts = counts;
	event.iteration.counters = group->has_counters ? &counters : NULL;
	event.iteration.usage = group->usage.accounting ? &group->usage : NULL;
	event.iteration.phases = group->phases;
	event_emit(sink, &event);
	*group = (struct group){ 0 };
}
