/* SPDX-License-Identifier: MIT */
#include "analysis/memory/origins.h"
#include "analysis/phase/calls.h"
#include "analysis/phase/label.h"
#include "util/hash.h"
#include "util/text.h"
#include <stdio.h>

/* Addresses are used again, so only the latest faults of a span speak for it. */
#define WITNESSES_MAX 16

void origins_done(struct origins *origins)
{
	free(origins->items);
}

void origins_usage(struct origins *origins, const struct record_usage *usage)
{
	if (!usage->has_process)
		return;
	origins->faulting = usage->minor_faults > origins->faults;
	origins->faults = usage->minor_faults;
}

static struct origin find_cause(const struct sample *sample, const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];

		if (function_is_own(frame->function) && frame->function->named)
			return (struct origin){ 0, frame->function, frame->ip - (i > 0) };
	}
	return (struct origin){ .function = sample_owner(sample) };
}

bool origins_is_fault(const struct origins *origins, const struct sample *sample)
{
	return sample->kernel && sample->n_accesses > 0 && origins->faulting;
}

void origins_sample(struct origins *origins, const struct sample *sample, const struct stack *stack)
{
	const struct access *store = NULL;
	struct origin origin;

	FOREACH(access, sample->accesses, sample->n_accesses)
		store = store ?: access->write ? access : NULL;
	if (!store || !origins_is_fault(origins, sample))
		return;

	origin = find_cause(sample, stack);
	origin.address = store->address;
	origins->items = origins->items ?: calloc(ORIGINS_MAX, sizeof(origin));
	if (origins->items && origin.function->named)
		origins->items[origins->n++ % ORIGINS_MAX] = origin;
}

static uint64_t place_of(const struct origin *origin)
{
	return hash_pair(origin->function->code, origin->function->interpreted ? origin->ip : 0);
}

bool origins_name(const struct origins *origins, struct span span, struct image *image, char *name,
                  size_t size)
{
	const struct origin *witnesses[WITNESSES_MAX], *best = NULL;
	struct source_line source;
	size_t n = 0, most = 0;

	for (size_t age = 1; origins && age <= MIN(origins->n, ORIGINS_MAX) && n < WITNESSES_MAX;
	     age++) {
		const struct origin *origin = &origins->items[(origins->n - age) % ORIGINS_MAX];

		if (origin->address >= span.start && origin->address < span.end)
			witnesses[n++] = origin;
	}
	FOREACH(witness, witnesses, n) {
		size_t agreeing = 0;

		FOREACH(other, witnesses, n)
			agreeing += place_of(*other) == place_of(*witness);
		best = agreeing > most ? *witness : best;
		most = MAX(most, agreeing);
	}
	if (2 * most <= n || !best)
		return false;

	if (!best->ip || !image->locate(image, best->function, best->ip, &source))
		text_copy(name, size, function_label(best->function).text);
	else if (streq(best->function->name, "<module>"))
		snprintf(name, size, "%s:%u", basename(source.file), source.line);
	else
		snprintf(name, size, "%.40s at %s:%u", best->function->name, basename(source.file),
		         source.line);
	return true;
}
