/* SPDX-License-Identifier: MIT */
#include "analysis/phase/profile.h"
#include <math.h>

/* Fewer samples name no kind. */
#define KIND_SAMPLES_MIN 16

/* With this much arithmetic for each memory operand, a loop is not waiting for its stream. */
#define DENSE_OPERATIONS_PER_OPERAND 4

/* Counts by the space-saving method: a newcomer displaces the entry of least rank. */
static void count(struct profile_entry entries[static PROFILE_FUNCTIONS], const void *key,
                  uint64_t n)
{
	struct profile_entry *least = entries;

	if (!key)
		return;
	FOREACH(entry, entries, PROFILE_FUNCTIONS) {
		if (entry->key == key) {
			entry->samples += n;
			entry->rank += n;
			return;
		}
		if (entry->rank < least->rank)
			least = entry;
	}
	*least = (struct profile_entry){ { key }, n, least->rank + n };
}

static void count_mix(struct profile *profile, const struct instruction_mix *mix)
{
	profile->decoded += mix->total > 0;
	profile->scalar += mix->scalar > mix->vector;
	profile->vector += mix->vector > 0 && mix->vector >= mix->scalar;
	profile->multiplying += mix->product;
	profile->operations += mix->scalar + mix->vector;
	profile->operands += mix->memory;
}

void profile_add(struct profile *profile, struct walker *walker, const struct sample *sample)
{
	if (!sample->kernel)
		FOREACH(access, sample->accesses, sample->n_accesses)
			walk_add(&profile->walk, walker_move(walker, sample, access));
	if (sample->memory_only)
		return;

	profile->samples++;
	profile->kernel += sample->kernel;
	profile->waiting += sample->spinning;
	profile->communicating +=
		!sample->spinning && sample->function->role == FUNCTION_COMMUNICATION;
	count(profile->functions, sample->function, 1);
	count(profile->calls, sample->call, 1);
	if (!sample->kernel)
		count_mix(profile, &sample->mix);
}

void profile_merge(struct profile *profile, const struct profile *other)
{
	profile->samples += other->samples;
	profile->kernel += other->kernel;
	profile->waiting += other->waiting;
	profile->communicating += other->communicating;
	profile->decoded += other->decoded;
	profile->scalar += other->scalar;
	profile->vector += other->vector;
	profile->multiplying += other->multiplying;
	profile->operations += other->operations;
	profile->operands += other->operands;
	walk_merge(&profile->walk, &other->walk);
	for (size_t i = 0; i < PROFILE_FUNCTIONS; i++) {
		count(profile->functions, other->functions[i].key, other->functions[i].samples);
		count(profile->calls, other->calls[i].key, other->calls[i].samples);
	}
}

static int compare_heat(const void *a, const void *b)
{
	const struct profile_entry *x = a, *y = b;

	return COMPARE(y->samples, x->samples);
}

size_t profile_rank(const struct profile *profile, struct profile_entry ret[PROFILE_FUNCTIONS])
{
	size_t n = 0;

	FOREACH(entry, profile->functions, PROFILE_FUNCTIONS)
		if (entry->function)
			ret[n++] = *entry;
	qsort(ret, n, sizeof(*ret), compare_heat);
	return n;
}

size_t profile_functions(const struct profile *profile, struct event_function *ret, size_t max)
{
	struct profile_entry hot[PROFILE_FUNCTIONS];
	size_t n = profile_rank(profile, hot);

	n = MIN(n, max);
	for (size_t i = 0; i < n; i++)
		ret[i] = (struct event_function){
			.name = hot[i].function->name,
			.library = hot[i].function->library,
			.debug_file = hot[i].function->debug_file,
			.code = hot[i].function->code,
			.share = (double)hot[i].samples / profile->samples,
		};
	return n;
}

static enum phase_kind user_kind(const struct profile *profile)
{
	enum phase_kind dense =
		profile->vector > profile->scalar ? PHASE_KIND_VECTOR : PHASE_KIND_SCALAR;
	enum region_pattern pattern = walk_pattern(&profile->walk);
	bool arithmetic = 2 * (profile->scalar + profile->vector) > profile->decoded;
	bool reuses = walk_reuses(&profile->walk);

	if (arithmetic && (reuses || pattern == REGION_PATTERN_STRIDED ||
	                   profile->operations >= DENSE_OPERATIONS_PER_OPERAND * profile->operands))
		return dense;
	if (pattern == REGION_PATTERN_RANDOM)
		return PHASE_KIND_IRREGULAR;
	return pattern ? PHASE_KIND_STREAMING : 0;
}

static enum phase_kind profile_kind(const struct profile *profile)
{
	if (profile->samples < KIND_SAMPLES_MIN)
		return 0;
	if (2 * (profile->waiting + profile->communicating) > profile->samples)
		return profile->waiting > profile->communicating ? PHASE_KIND_WAITING
		                                                 : PHASE_KIND_COMMUNICATION;
	if (2 * profile->kernel > profile->samples)
		return PHASE_KIND_KERNEL;
	return user_kind(profile);
}

void profile_describe(const struct profile *profile, struct event_phase_profile *ret)
{
	uint64_t arithmetic = profile->scalar + profile->vector;

	ret->kind = profile_kind(profile);
	ret->multiply = (ret->kind == PHASE_KIND_SCALAR || ret->kind == PHASE_KIND_VECTOR) &&
	                2 * profile->multiplying > profile->decoded;
	ret->kernel_share = profile->samples ? (double)profile->kernel / profile->samples : NAN;
	ret->vector_share = arithmetic ? (double)profile->vector / arithmetic : NAN;
}
