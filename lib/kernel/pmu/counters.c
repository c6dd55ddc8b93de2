/* SPDX-License-Identifier: MIT */
#include "kernel/pmu/counters.h"
#include "util/text.h"
#include <errno.h>

/* Intel's AnyThread, which adds what the other thread of the core does. */
#define X86_ANY_THREAD (UINT64_C(1) << 21)

/* The most useful first: a PMU that has no room for all gets the first two. */
static const struct counters defaults = {
	.names = { "cycles", "instructions", "cache-misses", "branch-misses" },
	.encodings = {
		ENCODING_GENERIC(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES),
		ENCODING_GENERIC(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS),
		ENCODING_GENERIC(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES),
		ENCODING_GENERIC(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES),
	},
	.count = 4,
};

/* The daemon opens events with its own privileges, for users who may see only their own threads. */
static bool counts_own_thread(const struct pmu_machine *machine, const struct encoding *encoding)
{
	bool on_core = encoding->type == PERF_TYPE_RAW;

	if (encoding->type == PERF_TYPE_HARDWARE || encoding->type == PERF_TYPE_SOFTWARE ||
	    encoding->type == PERF_TYPE_HW_CACHE)
		return true;
	for (size_t i = 0; i < machine->n_cores; i++)
		on_core |= encoding->type == machine->cores[i].type;
	return on_core && !(encoding->config[0] & X86_ANY_THREAD);
}

static int add(const struct pmu_machine *machine, const char *name, struct counters *counters,
               struct error *error)
{
	struct encoding encoding;
	int r;

	for (size_t i = 0; i < counters->count; i++)
		if (streq(counters->names[i], name))
			return 0;
	if (counters->count == RECORD_COUNTERS_MAX)
		return error_set(error, -E2BIG, "--events: at most %d events can be counted",
		                 RECORD_COUNTERS_MAX);
	if (strlen(name) >= PMU_NAME_SIZE)
		return error_set(error, -EINVAL, "--events: a name may have at most %d characters",
		                 PMU_NAME_SIZE - 1);
	r = encoding_from_name(name, &encoding, error);
	if (r < 0)
		return r;
	if (!counts_own_thread(machine, &encoding))
		return error_set(error, -EINVAL,
		                 "--events: '%s' is no counter of one thread; use a core or "
		                 "software event",
		                 name);

	text_copy(counters->names[counters->count], PMU_NAME_SIZE, name);
	counters->encodings[counters->count++] = encoding;
	return 0;
}

int counters_parse(const struct pmu_machine *machine, const char *list, struct counters *ret,
                   struct error *error)
{
	struct counters counters = { .demanded = true };
	char copy[sizeof(((struct job_options *)0)->events)];
	char *rest = streq(list, "none") ? NULL : copy;

	if (!list[0]) {
		*ret = defaults;
		return 0;
	}
	text_copy(copy, sizeof(copy), list);
	while (rest) {
		const char *name = strsep(&rest, ", \t\r\n");
		int r = name[0] ? add(machine, name, &counters, error) : 0;

		if (r < 0)
			return r;
	}
	*ret = counters;
	return 0;
}
