/* SPDX-License-Identifier: MIT */
#include "analysis/loop/marker/roster.h"
#include "util/clock.h"

#define REST_SILENT_NS NS_PER_S
#define REST_NS (4 * NS_PER_S)
#define REST_DOUBLINGS_MAX 8
#define RESTS_MAX 2048

#define RANK_SAMPLES_MIN 48
#define RANK_WINDOW_MIN 256

/* Below this a candidate is not worth a trial. */
#define SCORE_MIN 0.01

/* A candidate that shares this much of its samples with a known one is put back by this factor. */
#define OVERLAP_MIN 0.9
#define OVERLAP_DISCOUNT 0.3

struct rest {
	uint64_t until_ns;
	unsigned failures;
	bool hot;
};

void roster_init(struct roster *roster, const struct code_trail *trail, struct image *image)
{
	*roster = (struct roster){ .trail = trail, .image = image, .rests = MAP_OF(struct rest) };
}

void roster_done(struct roster *roster)
{
	free(TAKE_PTR(roster->candidates));
	map_done(&roster->rests);
}

/* The places of the latest stack with a function on it, from that function's entry outwards. */
static size_t list_callers(const struct code_trail *trail, const struct function *function,
                           const uint16_t **ret)
{
	int own = code_trail_find(trail, &(struct place){ PLACE_ENTRY, function->start, function });
	uint64_t oldest = MAX(trail->oldest, less_by(trail->n_added, RANK_WINDOW_MIN));

	for (uint64_t position = trail->n_added; position-- > oldest;) {
		const struct footprint *footprint = code_trail_at(trail, position);

		for (size_t i = 0; i < footprint->n_places; i++)
			if (footprint->places[i] == own) {
				*ret = footprint->places + i;
				return footprint->n_places - i;
			}
	}
	return 0;
}

static struct rest *rest_until(struct roster *roster, uint64_t address, uint64_t until_ns)
{
	struct rest *rest = map_ensure(&roster->rests, address);

	if (rest)
		rest->until_ns = MAX(rest->until_ns, until_ns);
	return rest;
}

void roster_rest(struct roster *roster, const struct place *place, const struct verdict *verdict,
                 uint64_t now_ns)
{
	uint64_t rest_ns = verdict->n_intervals == 0 ? REST_SILENT_NS : REST_NS;
	const uint16_t *callers = NULL;
	struct rest *rest;

	if (roster->rests.count >= RESTS_MAX)
		map_clear(&roster->rests);
	rest = rest_until(roster, place->address, 0);
	if (!rest)
		return;

	rest_ns <<= rest->failures;
	rest->until_ns = now_ns + rest_ns;
	rest->failures = MIN(rest->failures + 1, REST_DOUBLINGS_MAX);
	rest->hot = verdict->finding == FINDING_HOT;

	/* While a call lasts, so do those that led to it. */
	if (verdict->n_intervals == 0 && place->kind != PLACE_LOOP_HEAD) {
		size_t n = list_callers(roster->trail, place->function, &callers);

		FOREACH(number, callers, n)
			rest_until(roster, roster->trail->places[*number].address,
			           now_ns + MIN(rest_ns, REST_NS));
	}
}

static const struct rest *resting(const struct roster *roster, uint64_t address, uint64_t now_ns)
{
	const struct rest *rest = map_find(&roster->rests, address);

	return rest && now_ns < rest->until_ns ? rest : NULL;
}

static bool is_watched(const struct watched *watched, uint64_t address)
{
	FOREACH(other, watched->addresses, ELEMENTSOF(watched->addresses))
		if (*other == address)
			return true;
	return false;
}

/* Short stretches of the trail show fast loops, long ones slow loops: take turns. */
static void rank(struct roster *roster, uint64_t since_ns)
{
	const struct code_trail *trail = roster->trail;
	uint64_t n = trail->n_added - code_trail_seek(trail, since_ns);
	uint64_t window = RANK_WINDOW_MIN << 2 * (roster->n_rankings % 3);
	bool fresh = trail->n_added - roster->ranked_at < MIN(n / 4, RANK_WINDOW_MIN / 4);

	if (n < RANK_SAMPLES_MIN || (roster->candidates && fresh))
		return;
	if (!roster->candidates)
		roster->candidates = malloc(sizeof(*roster->candidates));
	if (!roster->candidates)
		return;

	candidates_rank(roster->candidates, trail, trail->n_added - MIN(n, window), roster->image);
	roster->ranked_at = trail->n_added;
	roster->n_rankings++;
}

/* A trial of the same samples would teach the same, and what a hot function calls is hot too. */
static void discount(const struct candidates *candidates, const struct candidate *known, bool hot,
                     double *scores)
{
	for (size_t i = 0; i < candidates->n; i++) {
		const struct candidate *other = &candidates->items[i];

		if (scores[i] <= SCORE_MIN || other->share * OVERLAP_MIN > known->share ||
		    other->place.kind == PLACE_LOOP_HEAD ||
		    candidate_within(other, known) < OVERLAP_MIN)
			continue;
		if (hot ? other->share < known->share
		        : candidate_within(known, other) > OVERLAP_MIN)
			scores[i] *= OVERLAP_DISCOUNT;
	}
}

const struct candidate *roster_pick(struct roster *roster, uint64_t since_ns,
                                    const struct watched *watched, uint64_t now_ns)
{
	const struct candidates *candidates;
	double scores[CANDIDATES_MAX] = { 0 };
	size_t best = 0;

	rank(roster, since_ns);
	candidates = roster->candidates;
	if (!candidates || candidates->n == 0)
		return NULL;

	for (size_t i = 0; i < candidates->n; i++)
		scores[i] = candidates->items[i].score;
	for (size_t i = 0; i < candidates->n; i++) {
		const struct candidate *candidate = &candidates->items[i];
		const struct rest *rest = resting(roster, candidate->place.address, now_ns);

		if (is_watched(watched, candidate->place.address))
			discount(candidates, candidate, false, scores);
		else if (!rest)
			continue;
		else if (rest->hot && candidate->place.kind != PLACE_LOOP_HEAD)
			discount(candidates, candidate, true, scores);
		scores[i] = 0;
	}
	for (size_t i = 1; i < candidates->n; i++)
		if (scores[i] > scores[best])
			best = i;
	return scores[best] > SCORE_MIN ? &candidates->items[best] : NULL;
}

const struct place *roster_pick_caller(const struct roster *roster, const struct function *function,
                                       const struct watched *watched, uint64_t now_ns)
{
	const uint16_t *callers = NULL;
	size_t n = list_callers(roster->trail, function, &callers);

	FOREACH(number, callers, n) {
		const struct place *place =
			code_trail_call_mark(roster->trail, number, n - (number - callers));

		if (place && !resting(roster, place->address, now_ns) &&
		    !is_watched(watched, place->address))
			return place;
	}
	return NULL;
}
