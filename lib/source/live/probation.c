/* SPDX-License-Identifier: MIT */
#include "source/live/probation.h"
#include "util/clock.h"
#include <inttypes.h>

#define CPU_MIN_NS (500.0 * NS_PER_MS)
#define EXPECTED_MIN 50

/* A fixed period rests on a guess, and only some of IBS's samples are loads or stores. */
#define RATE_TOLERANCE 10

/* A job may begin with code that hardly touches memory, or in a launcher. */
#define MEMORY_TRIALS 8

/* Temporary arrays may be gone by the time that the mappings are read. */
#define MAPPED_PART_MIN 0.1

void probation_init(struct probation *probation, bool code, bool memory)
{
	*probation =
		(struct probation){ .code = code, .memory = memory, .user_ns = MAP_OF(uint64_t) };
}

void probation_done(struct probation *probation)
{
	map_done(&probation->user_ns);
}

static void take_usage(struct probation *probation, const struct record *record, uint64_t period_ns)
{
	uint64_t *before_ns = map_find(&probation->user_ns, record->tid);

	if (before_ns) {
		double ran_ns = (double)less_by(record->usage.user_ns, *before_ns);

		probation->cpu_ns += ran_ns;
		probation->expected += ran_ns / (double)period_ns;
	} else {
		before_ns = map_ensure(&probation->user_ns, record->tid);
	}
	if (before_ns)
		*before_ns = record->usage.user_ns;
}

static void take_sample(struct probation *probation, const struct record *record)
{
	const struct record_sample *sample = &record->sample;

	if (sample->kernel || !map_find(&probation->user_ns, record->tid))
		return;
	if (!sample->memory_only) {
		probation->n_code++;
		probation->n_stale += record_branches_are_stale(sample);
		return;
	}
	probation->n_memory++;
	if (!sample->has_address)
		return;
	probation->pid = probation->pid ?: record->pid;
	if (record->pid == probation->pid)
		probation->addresses[probation->n_addresses++ % PROBATION_ADDRESSES] =
			sample->address;
}

void probation_take(struct probation *probation, const struct record *record, uint64_t period_ns)
{
	if (!probation->code && !probation->memory)
		return;
	if (record->type == RECORD_USAGE && record->usage.has_thread)
		take_usage(probation, record, period_ns);
	else if (record->type == RECORD_SAMPLE)
		take_sample(probation, record);
}

bool probation_is_due(const struct probation *probation)
{
	return probation->cpu_ns >= CPU_MIN_NS && probation->expected >= EXPECTED_MIN;
}

static bool rate_is_plausible(const struct probation *probation, double n)
{
	return n * RATE_TOLERANCE >= probation->expected &&
	       n <= RATE_TOLERANCE * probation->expected;
}

static bool addresses_are_mapped(const struct probation *probation, FILE *maps)
{
	size_t n = MIN(probation->n_addresses, PROBATION_ADDRESSES), n_mapped = 0, n_mappings = 0;
	uint64_t start, end;

	for (; maps && fscanf(maps, "%" SCNx64 "-%" SCNx64 "%*[^\n]", &start, &end) == 2;
	     n_mappings++)
		FOREACH(address, probation->addresses, n)
			n_mapped += *address >= start && *address < end;
	return n > 0 && (n_mappings == 0 || (double)n_mapped >= MAPPED_PART_MIN * (double)n);
}

static enum source_fault find_fault(const struct probation *probation, FILE *maps)
{
	if (probation->code && !rate_is_plausible(probation, probation->n_code))
		return SOURCE_FAULT_CODE_RATE;
	if (probation->code && 2 * probation->n_stale > probation->n_code)
		return SOURCE_FAULT_BRANCHES;
	if (probation->memory && !rate_is_plausible(probation, probation->n_memory))
		return SOURCE_FAULT_MEMORY_RATE;
	if (probation->memory && !addresses_are_mapped(probation, maps))
		return SOURCE_FAULT_ADDRESSES;
	return SOURCE_FAULT_NONE;
}

enum source_fault probation_judge(struct probation *probation, FILE *maps)
{
	enum source_fault fault = find_fault(probation, maps);
	unsigned trials = probation->trials + 1;
	bool again = fault && probation->memory &&
	             (source_fault_is_of_code(fault) || trials < MEMORY_TRIALS);

	probation_done(probation);
	probation_init(probation, false, again);
	probation->trials = trials;
	return again && !source_fault_is_of_code(fault) ? SOURCE_FAULT_NONE : fault;
}
