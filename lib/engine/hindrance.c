/* SPDX-License-Identifier: MIT */
#include "engine/hindrance.h"
#include "util/clock.h"

/* With fewer losses than one in so many samples, most steps are still seen whole. */
#define SAMPLES_PER_LOSS 10

/* A search that has had so much CPU time to look at was not cut short by what came later. */
#define FAIR_LOOK_NS (3 * NS_PER_S)

/* Those that no setting would overcome come first. */
static const char *const reasons[] = {
	[HINDRANCE_32_BIT] = "it is a 32-bit program, whose code and stacks phased cannot read; "
			     "build it for 64 bits",
	[HINDRANCE_SYMBOLS] = "one of its files has more symbols than phased reads; link it "
			      "without local symbols (-Wl,-x), or keep its unwind tables",
	[HINDRANCE_LOCKED_MEMORY] = "locked memory ran out for the rings that samples go to; raise "
				    "'ulimit -l', or worker_locked_memory in phased.conf",
	[HINDRANCE_OPEN_FILES] = "phased ran out of open files for the job's threads; raise "
				 "'ulimit -Hn', or LimitNOFILE of the daemon",
	[HINDRANCE_PYTHON_VERSION] =
		"its Python is of a version that phased cannot read, so only native code is seen; use a release of CPython 3.9 to 3.15",
	[HINDRANCE_PYTHON_MEMORY] =
		"phased may not read its memory, where Python's frames are, so only native code is seen; attach as root, or see kernel.yama.ptrace_scope",
};

void hindrances_record(struct hindrances *hindrances, const struct record *record)
{
	if (record->type == RECORD_SAMPLE)
		hindrances->samples++;
	else if (record->type == RECORD_GAP && record->gap.reason == GAP_LOST)
		hindrances->lost += record->gap.count;
	else if (record->type == RECORD_HINDRANCE && record->hindrance < ELEMENTSOF(reasons))
		hindrances->met |= 1U << record->hindrance;
}

void hindrances_sample(struct hindrances *hindrances, uint64_t weight_ns, bool starved)
{
	if (starved)
		hindrances->starved_ns += weight_ns;
	else
		hindrances->fair_ns += weight_ns;
}

const char *hindrances_reason(const struct hindrances *job, const struct hindrances *process)
{
	for (size_t i = 0; i < ELEMENTSOF(reasons); i++)
		if ((job->met | process->met) >> i & 1)
			return reasons[i];

	if (job->lost * SAMPLES_PER_LOSS > job->samples)
		return "too many records were lost before phased could read them; let phased run, "
		       "on a core that the job does not fill";
	if (process->fair_ns < FAIR_LOOK_NS && process->starved_ns > process->fair_ns)
		return "the budget pays for too few samples to find a loop; raise --budget";
	return NULL;
}

const char *hindrances_python_reason(const struct hindrances *process)
{
	if (process->met >> HINDRANCE_PYTHON_VERSION & 1)
		return reasons[HINDRANCE_PYTHON_VERSION];
	return process->met >> HINDRANCE_PYTHON_MEMORY & 1 ? reasons[HINDRANCE_PYTHON_MEMORY]
	                                                   : NULL;
}
