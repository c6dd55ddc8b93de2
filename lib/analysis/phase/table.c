/* SPDX-License-Identifier: MIT */
#include "analysis/phase/table.h"
#include "analysis/phase/fold.h"
#include <stdio.h>

static struct phase *least_used(struct phase_table *table)
{
	struct phase *least = table->phases;

	FOREACH(phase, table->phases, table->n_phases)
		if (!phase->pinned && (least->pinned || phase->used < least->used))
			least = phase;
	return least;
}

struct phase *phase_table_add(struct phase_table *table)
{
	struct phase *phase = table->n_phases < PHASES_MAX ? &table->phases[table->n_phases++]
	                                                   : least_used(table);

	*phase = (struct phase){ .id = ++table->ids->phase };
	table->founded++;
	phase_table_touch(table, phase);
	return phase;
}

struct phase *phase_table_find(struct phase_table *table, uint64_t id)
{
	FOREACH(phase, table->phases, table->n_phases)
		if (phase->id == id)
			return phase;
	return NULL;
}

/* Windows and steps find the same phases twice over, and those of steps have the first choice. */
static bool is_taken(const struct phase_table *table, const struct phase *phase)
{
	FOREACH(other, table->phases, table->n_phases)
		if (other != phase && other->pinned >= phase->pinned &&
		    streq(other->label.text, phase->label.text))
			return true;
	return false;
}

/* That of the code that founded it. A young phase also has the samples of parts yet to be found. */
static const struct function *own_home(const struct phase *phase)
{
	FOREACH(entry, phase->profile.calls, PROFILE_FUNCTIONS)
		if (entry->call && share_home(fold_home_bits(entry->call->home), phase->anchor_ip))
			return entry->call->home;
	return NULL;
}

/* A label is reconsidered each time that the evidence has doubled, so it soon stands still. */
const char *phase_label(const struct phase_table *table, struct phase *phase)
{
	if (phase->profile.samples >= 2 * phase->labelled_samples || is_taken(table, phase)) {
		struct label plain = profile_label(&phase->profile, own_home(phase), phase->offset);

		phase->label = plain;
		for (uint8_t number = 2; is_taken(table, phase); number++)
			snprintf(phase->label.text, sizeof(plain.text), "%.*s (%u)",
			         (int)(sizeof(plain.text) - sizeof(" (255)")), plain.text, number);
		phase->labelled_samples = phase->profile.samples;
	}
	return phase->label.text;
}
