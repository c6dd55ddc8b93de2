/* SPDX-License-Identifier: MIT */
#include "insight/findings/rules.h"
#include "util/text.h"

static const struct {
	const char *name;
	rule *find;
} rules[FINDING_KINDS] = {
	{ "hang", find_hang },
	{ "memory_growth", find_memory_growth },
	{ "growing_work", find_growing_work },
	{ "input_wait", find_input_wait },
	{ "device_sync", find_device_sync },
	{ "device_starved", find_device_starved },
	{ "garbage_collection", find_garbage_collection },
	{ "interpreter", find_interpreter },
	{ "denormals", find_denormals },
	{ "allocator", find_allocator },
	{ "binding", find_binding },
	{ "oversubscription", find_oversubscription },
	{ "contention", find_contention },
	{ "throttling", find_throttling },
	{ "rank_imbalance", find_rank_imbalance },
	{ "thread_imbalance", find_thread_imbalance },
	{ "reference_blas", find_reference_blas },
	{ "scalar_multiply", find_scalar_multiply },
	{ "huge_pages", find_huge_pages },
};

struct event_finding finding_event(const struct finding *finding, enum alert_state state)
{
	return (struct event_finding){
		.state = state,
		.finding = finding->name,
		.title = finding->title,
		.evidence = finding->evidence,
		.setting = finding->setting,
		.advice = finding->advice,
		.share = finding->share,
		.of_memory = finding->of_memory,
		.measured = finding->measured,
		.bytes_per_step = finding->bytes_per_step,
		.limit_step = finding->limit_step,
		.where = finding->where.frames,
		.n_where = finding->where.n,
	};
}

/* The daemon's replay holds too little of a job's past to find all that it has found. */
static bool find_told(const struct run_process *process, struct finding *finding)
{
	FOREACH(kept, process->findings, process->n_findings) {
		const struct event_finding *told = &kept->event.finding;

		if (!streq(told->finding, finding->name) || told->state != ALERT_BEGAN)
			continue;
		*finding = (struct finding){ finding->name,
			                     fmax(told->share, 0),
			                     told->of_memory,
			                     told->measured,
			                     .advice = told->advice ?: "",
			                     .bytes_per_step = told->bytes_per_step,
			                     .limit_step = told->limit_step };
		text_copy(finding->title, sizeof(finding->title), told->title);
		text_copy(finding->evidence, sizeof(finding->evidence), told->evidence);
		text_copy(finding->setting, sizeof(finding->setting), told->setting);
		where_of_frames(told->where, told->n_where, &finding->where);
		return true;
	}
	return false;
}

/* The loop, or else the hottest function. */
static void where_of_study(const struct study *study, struct where *ret)
{
	const struct event_phase_profile *profile =
		study->n_phases ? study->phases->phase->profile : NULL;

	if (study->loop)
		where_of_frames(study->loop->about->where, study->loop->about->n_where, ret);
	if (ret->n == 0 && profile && profile->n_functions > 0)
		ret->frames[ret->n++] =
			(struct event_frame){ .function = profile->functions->name };
}

static bool is_hang(const struct finding *finding)
{
	return finding->name == rules->name;
}

/* Loaders and collectors are threads that the others wait for. A collector walks the heap. */
static bool is_explained(const struct finding *findings, size_t n)
{
	static const char *const causes[][2] = {
		{ "input_wait", "thread_imbalance" },
		{ "garbage_collection", "thread_imbalance" },
		{ "garbage_collection", "huge_pages" },
	};

	FOREACH(earlier, findings, n)
		FOREACH(pair, causes, ELEMENTSOF(causes))
			if (streq(earlier->name, (*pair)[0]) && streq(findings[n].name, (*pair)[1]))
				return true;
	return false;
}

/* Of two that concern the same time, the one earlier in the table says more. */
static void insert(struct finding *findings, size_t n)
{
	struct finding new = findings[n];

	for (; n > 0 && !is_hang(&findings[n - 1]) && findings[n - 1].share < new.share; n--)
		findings[n] = findings[n - 1];
	findings[n] = new;
}

size_t findings_collect(const struct study *study, struct finding ret[FINDING_KINDS])
{
	size_t n = 0;

	FOREACH(kind, rules, ELEMENTSOF(rules)) {
		ret[n] = (struct finding){ .name = kind->name };
		if ((!kind->find(study, &ret[n]) && !find_told(study->process, &ret[n])) ||
		    is_explained(ret, n))
			continue;
		if (ret[n].where.n == 0)
			where_of_study(study, &ret[n].where);
		insert(ret, n++);
	}
	return n;
}
