/* SPDX-License-Identifier: MIT */
#include "kernel/pmu/choose.h"
#include "kernel/pmu/planner.h"
#include "util/text.h"
#include <errno.h>
#include <stdio.h>

#define NO_PMU "this machine has no PMU, as is usual in a virtual one"
#define TICKLESS "sampling by frequency would bring the tick back to the nohz_full CPUs"

struct search {
	const struct pmu_machine *machine;
	struct trial *trial;
	struct wishes wishes;
	struct choices choices;
	struct pmu_plan plan;
};

static const char *explain(int code)
{
	switch (-code) {
	case EACCES:
	case EPERM:
		return "not permitted";
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
		return "not supported by this PMU";
	case EINVAL:
	case ENODATA:
		return "refused by the PMU's driver";
	case EBUSY:
	case ENOSPC:
		return "the PMU is taken";
	case ETIME:
		return "opens, but does not count";
	default:
		return strerror(-code);
	}
}

static void add_reason(struct pmu_plan *plan, const char *subject, const char *why)
{
	size_t used = strlen(plan->reason);

	snprintf(plan->reason + used, sizeof(plan->reason) - used, "%s%s%s%s", used ? "; " : "",
	         subject ?: "", subject ? ": " : "", why);
}

/* The timer shows what the kernel permits. perf_event_paranoid 2 permits only user time. */
static int find_privilege(struct search *search, struct error *error)
{
	struct pmu_group group = plan_timer(false);
	int r = search->trial->run(search->trial, &group);

	if (r == -EACCES || r == -EPERM) {
		search->wishes.user_only = true;
		group = plan_timer(true);
		r = search->trial->run(search->trial, &group);
	}
	if (r == -EACCES || r == -EPERM)
		return error_set(
			error, -EACCES,
			"perf_event_open is denied; start the phased daemon, run as root, or "
			"set kernel.perf_event_paranoid to 2 or less (in a container, give "
			"it CAP_PERFMON)");
	if (r < 0)
		return error_set(error, r,
		                 "perf_event_open fails: %m; phased needs a kernel with "
		                 "CONFIG_PERF_EVENTS");
	return 0;
}

static int try_choice(struct search *search, const struct choice *choice)
{
	int r = 0;

	for (size_t i = 0; i < choice->n_groups && r == 0; i++)
		r = search->trial->run(search->trial, &choice->groups[i]);
	return r;
}

/* Choices with the same detail differ only in their counters, and share one line of the reason. */
static int take_first(struct search *search, const char *demanded, const struct choice **ret)
{
	const struct choice *end = search->choices.items + search->choices.count;
	int r = -ENOENT, counters_error = 0;

	for (const struct choice *choice = search->choices.items; choice < end; choice++) {
		if (demanded[0] && !streq(choice->source, demanded))
			continue;
		if (!demanded[0] && search->machine->tickless && choice->groups[0].rate_share > 0) {
			if (!strstr(search->plan.reason, TICKLESS))
				add_reason(&search->plan, NULL, TICKLESS);
			continue;
		}
		r = try_choice(search, choice);
		if (r >= 0) {
			if (counters_error)
				add_reason(&search->plan, "more counters", explain(counters_error));
			for (size_t i = 0; i < choice->n_groups; i++)
				search->plan.groups[search->plan.n_groups++] = choice->groups[i];
			*ret = choice;
			return 0;
		}
		counters_error =
			choice + 1 < end && streq(choice[1].detail, choice->detail) ? r : 0;
		if (!counters_error)
			add_reason(&search->plan, choice->detail, explain(r));
	}
	return r;
}

static int choose_code(struct search *search, const struct job_options *options,
                       struct error *error)
{
	struct pmu_plan *plan = &search->plan;
	const struct choice *choice;
	int r;

	plan_code(search->machine, &search->wishes, &search->choices);
	r = take_first(search, options->code_source, &choice);
	if (r < 0) {
		const char *why = search->machine->n_cores ? explain(r) : NO_PMU;

		if (options->events[0] && (search->machine->n_cores || !options->code_source[0]))
			return error_set(error, r, "cannot count %.256s: %s; name %s with --events",
			                 options->events, why,
			                 search->machine->n_cores
			                         ? "fewer or other events"
			                         : "only software events, such as page-faults,");
		return error_set(error, r, "cannot sample on %s: %s; leave out --code",
		                 options->code_source, why);
	}
	text_copy(plan->code, sizeof(plan->code), choice->source);
	plan->n_counters = choice->n_counters;
	memcpy(plan->counter_names, search->wishes.counters.names,
	       plan->n_counters * sizeof(plan->counter_names[0]));
	return 0;
}

static const char *why_no_precise_source(const struct pmu_machine *machine)
{
	if (machine->n_cores == 0)
		return NO_PMU;
	return machine->cores[0].loads.known || machine->ibs.known
	               ? NULL
	               : "this PMU offers neither PEBS nor IBS";
}

static int choose_memory(struct search *search, const char *demanded, struct error *error)
{
	const char *absent = why_no_precise_source(search->machine);
	const struct choice *choice;
	int r;

	plan_memory(search->machine, &search->wishes, &search->choices);
	r = take_first(search, demanded, &choice);
	if (r < 0)
		return error_set(error, r, "cannot sample memory with %s: %s; leave out --memory",
		                 demanded, absent ?: explain(r));
	if (absent && !demanded[0] && !strstr(search->plan.reason, absent))
		add_reason(&search->plan, NULL, absent);
	text_copy(search->plan.memory, sizeof(search->plan.memory), choice->source);
	return 0;
}

int pmu_choose(const struct pmu_machine *machine, const struct job_options *options,
               bool allow_system_wide, struct trial *trial, struct pmu_plan *ret,
               struct error *error)
{
	CLEANUP(freep) struct search *search = calloc(1, sizeof(*search));
	int r;

	if (!search)
		return error_set(error, -ENOMEM, "%m");
	search->machine = machine;
	search->trial = trial;
	search->wishes.allow_system_wide = allow_system_wide;

	r = counters_parse(machine, options->events, &search->wishes.counters, error);
	if (r < 0)
		return r;
	r = find_privilege(search, error);
	if (r < 0)
		return r;

	if (options->code_source[0] || options->memory_source[0])
		add_reason(&search->plan, NULL, "chosen by the user");
	if (machine->n_cores == 0 && !options->code_source[0])
		add_reason(&search->plan, NULL, NO_PMU);
	r = choose_code(search, options, error);
	if (r < 0)
		return r;
	r = choose_memory(search, options->memory_source, error);
	if (r < 0)
		return r;
	if (search->wishes.user_only)
		add_reason(&search->plan, "time in the kernel", explain(-EACCES));
	search->plan.user_only = search->wishes.user_only;
	search->plan.code_on_probation = !options->code_source[0] && !options->events[0] &&
	                                 !streq(search->plan.code, "clock");
	search->plan.memory_on_probation =
		!options->memory_source[0] && !streq(search->plan.memory, "decode");
	*ret = search->plan;
	return 0;
}

int pmu_plan_step_down(struct pmu_plan *plan, bool code)
{
	struct pmu_plan lower = *plan;

	if (!(code ? plan->code_on_probation : plan->memory_on_probation))
		return -EALREADY;
	lower.n_groups = 0;
	if (code) {
		lower.groups[lower.n_groups++] = plan_timer(plan->user_only);
		lower.code_on_probation = false;
		text_copy(lower.code, sizeof(lower.code), "clock");
	} else {
		lower.memory_on_probation = false;
		text_copy(lower.memory, sizeof(lower.memory), "decode");
	}
	FOREACH(group, plan->groups, plan->n_groups)
		if (group->meaning.memory_only == code)
			lower.groups[lower.n_groups++] = *group;
	*plan = lower;
	return 0;
}
