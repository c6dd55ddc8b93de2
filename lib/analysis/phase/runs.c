/* SPDX-License-Identifier: MIT */
#include "analysis/phase/runs.h"
#include "util/clock.h"
#include "util/hash.h"

/* At most 250 events a second, as for iterations, in bursts of a second's worth. */
#define EVENT_COST_NS (4 * NS_PER_MS)
#define BURST_NS NS_PER_S

/* A run goes on across a hole no longer than this. */
#define HOLE_NS (100 * NS_PER_MS)

uint64_t guesses_find(const struct guesses *guesses, uint64_t key)
{
	const struct guess *guess = &guesses->entries[key % GUESSES];

	return guess->key == key ? guess->phase : 0;
}

/* A guess that has been right survives being wrong once. */
void guesses_learn(struct guesses *guesses, uint64_t key, uint64_t phase)
{
	struct guess *guess = &guesses->entries[key % GUESSES];

	if (guess->key == key && (guess->phase == phase || guess->confirmed))
		guess->confirmed = guess->phase == phase;
	else
		*guess = (struct guess){ .key = key, .phase = phase };
}

/* The guess is made before `following` is learnt, from the most specific situation seen before. */
static void emit_run(struct runs *runs, const struct phase *following)
{
	uint64_t id = runs->phase->id;
	uint64_t octave = __builtin_clzll((runs->end_ns - runs->start_ns) | 1);
	uint64_t pair = hash_pair(id, runs->previous);
	const uint64_t keys[] = { hash_pair(pair, octave), pair, hash_u64(id) };
	struct event event = {
		.type = EVENT_PHASE,
		.phase = { .phase = id, .start_ns = runs->start_ns, .end_ns = runs->end_ns, .label = phase_label(runs->table, runs->phase), },
	};

	FOREACH(key, keys, ELEMENTSOF(keys)) {
		if (!event.phase.next)
			event.phase.next = guesses_find(&runs->guesses, *key);
		if (following)
			guesses_learn(&runs->guesses, *key, following->id);
	}
	runs->previous = id;
	runs->paid_ns = MAX(runs->paid_ns, runs->start_ns) + EVENT_COST_NS;
	event_emit(&runs->sink, &event);
}

void runs_add(struct runs *runs, struct phase *phase, uint64_t start_ns, uint64_t end_ns,
              uint64_t least_ns)
{
	start_ns = MAX(start_ns, runs->end_ns);
	if (end_ns <= start_ns)
		return;

	if (start_ns - runs->end_ns > HOLE_NS)
		runs_close(runs);
	if (!runs->phase) {
		runs->start_ns = start_ns;
	} else if (phase != runs->phase && runs->end_ns - runs->start_ns >= least_ns) {
		emit_run(runs, phase);
		runs->start_ns = start_ns;
	}
	runs->phase = phase;
	runs->end_ns = end_ns;
}

bool runs_crowded(const struct runs *runs, uint64_t time_ns)
{
	return runs->paid_ns > time_ns + BURST_NS;
}

void runs_close(struct runs *runs)
{
	if (runs->phase)
		emit_run(runs, NULL);
	runs->phase = NULL;
}
