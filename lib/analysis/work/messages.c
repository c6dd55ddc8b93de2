/* SPDX-License-Identifier: MIT */
#include "analysis/work/messages.h"
#include "util/text.h"
#include <math.h>

/* A three-dimensional stencil has 26 neighbours. Calls to further ones count, but not by rank. */
#define PEERS_MAX 32

/* A function gets so many hits at first, and so many times more when they run out. */
#define HITS_FIRST 256
#define HITS_FACTOR 4

/* In steps: a rate is believed over so much, and so much surely holds one whole. */
#define SPANNED_MIN 0.8
#define WHOLE_STEPS 2.5

/* From this pass on, functions that no known code imports have their turn too. */
#define PASS_OF_ALL 2

struct tally {
	char name[32];
	uint64_t address;
	bool imported;
	unsigned passes; /* that it has had */
	uint32_t hits;
	struct event_mpi_function counted;
	struct event_peer *peers;
};

struct messages {
	struct tally tallies[MPI_FUNCTIONS_MAX];
	size_t n_tallies;
	struct tally *current;
	unsigned pass;
	size_t cycle; /* the longest in any function's calls */
	enum mpi_kind kind;
};

struct messages *messages_new(struct image *image)
{
	struct messages *messages = calloc(1, sizeof(*messages));
	struct mpi_library library = { 0 };

	if (!messages || !image->gauge_mpi(image, &library))
		return messages;

	messages->kind = library.kind;
	FOREACH(function, library.functions, library.n_functions) {
		struct tally *tally = &messages->tallies[messages->n_tallies++];

		*tally = (struct tally){
			.address = function->address,
			.imported = function->imported,
			.hits = HITS_FIRST,
			.counted = { .function = tally->name, .pattern = function->pattern },
		};
		text_copy(tally->name, sizeof(tally->name), function->name);
	}
	return messages;
}

void messages_free(struct messages *messages)
{
	FOREACH(tally, messages ? messages->tallies : NULL, messages ? messages->n_tallies : 0)
		free(tally->peers);
	free(messages);
}

bool messages_next(struct messages *messages, unsigned pass, struct errand *ret)
{
	struct tally *next = NULL;

	FOREACH(tally, messages->tallies, messages->n_tallies)
		if (tally->passes <= pass && (tally->imported || pass >= PASS_OF_ALL) &&
		    (!next || (next->counted.calls == 0 && tally->counted.calls != 0)))
			next = tally;
	if (!next)
		return false;

	messages->current = next;
	messages->pass = pass;
	*ret = (struct errand){ next->address, MPI_STACK_BYTES, next->hits,
		                .is_hit = next->counted.calls > 0 };
	return true;
}

static void add_to_peer(struct tally *tally, const struct gauge_reading *reading, double bytes)
{
	struct event_peer *peer = tally->peers, *end = peer + tally->counted.n_peers;

	while (peer < end && (peer->rank != reading->peer || peer->world != reading->in_world))
		peer++;
	if (peer == tally->peers + PEERS_MAX)
		return;
	if (peer == end) {
		*peer = (struct event_peer){ .rank = reading->peer, .world = reading->in_world };
		tally->counted.n_peers++;
	}
	peer->calls++;
	peer->bytes += bytes;
}

static int compare_peers(const void *a, const void *b)
{
	const struct event_peer *x = a, *y = b;

	return COMPARE(y->world, x->world) ?: COMPARE(x->rank, y->rank);
}

static void count(struct tally *tally, const struct stint_hit *hits, size_t n, double steps)
{
	struct event_mpi_function *counted = &tally->counted;

	if (n > 0 && !tally->peers)
		counted->peers = tally->peers = calloc(PEERS_MAX, sizeof(*tally->peers));

	counted->calls = (double)n / steps;
	counted->bytes = 0;
	counted->n_peers = 0;
	FOREACH(hit, hits, n) {
		double bytes = hit->reading.known ? (double)hit->reading.amount : NAN;

		counted->bytes += bytes;
		if (hit->reading.to_peer && tally->peers)
			add_to_peer(tally, &hit->reading, bytes);
	}

	counted->bytes /= steps;
	FOREACH(peer, tally->peers, counted->n_peers) {
		peer->calls /= steps;
		peer->bytes /= steps;
	}
	if (counted->n_peers > 0)
		qsort(tally->peers, counted->n_peers, sizeof(*tally->peers), compare_peers);
}

/* A turn of less than a cycle may have missed the one step in which a function is called. */
static void repeat_short_turns(struct messages *messages, size_t cycle)
{
	if (cycle <= MAX(messages->cycle, 1))
		return;

	messages->cycle = cycle;
	FOREACH(tally, messages->tallies, messages->n_tallies)
		if (tally->counted.steps < cycle)
			tally->passes = MIN(tally->passes, messages->pass);
}

/* Where the hits run out within a step, their rate gives a first answer at a part of the cost. */
void messages_take(struct messages *messages, const struct stint *stint)
{
	struct tally *tally = messages->current;
	struct event_mpi_function *counted = &tally->counted;
	struct stint_span span = stint_span(stint);
	double most = gauge_hits_max(MPI_STACK_BYTES), steps = WHOLE_STEPS;
	bool answered = span.n_steps > 0 || !stint_ran_out(stint) || counted->steps > 0;

	if (span.n_steps > 0 && 2 * span.count >= (double)counted->steps) {
		count(tally, span.hits, span.n_hits, span.count);
		counted->steps = (uint64_t)round(span.count);
		counted->exact = span.cycle > 0;
	} else if (!answered && stint->spanned >= SPANNED_MIN) {
		count(tally, stint->hits, stint->n_hits, stint->spanned);
		answered = true;
	} else if (!answered) {
		counted->calls = counted->bytes = tally->hits < most ? 0 : NAN;
		steps = 1.5 * SPANNED_MIN;
	}

	if (answered || tally->hits == most)
		tally->passes = messages->pass + 1;
	repeat_short_turns(messages, span.cycle);
	if (stint_ran_out(stint))
		tally->hits = (uint32_t)fmin(tally->hits * fmax(steps / stint->spanned,
		                                                span.n_steps > 0 ? HITS_FACTOR : 1),
		                             most);
}

static const char *what_is_missing(const struct messages *messages)
{
	if (messages->n_tallies == 0)
		return "no MPI library is loaded; one that is linked statically cannot be read";
	if (messages->kind == MPI_KIND_OTHER)
		return "bytes and peers can be read only from Open MPI, unless it is built for debugging, and from MPICH and its descendants";

	FOREACH(tally, messages->tallies, messages->n_tallies)
		if (isnan(tally->counted.calls))
			return "a function is called too often in a step to be counted";
	FOREACH(tally, messages->tallies, messages->n_tallies)
		if (isnan(tally->counted.bytes))
			return messages->kind == MPI_KIND_MPICH
			               ? "bytes cannot be read from MPICH's derived datatypes, from persistent requests, or from arrays of counts"
			               : "bytes cannot be read from datatypes that are freed at once, from persistent requests, or from arrays of counts";
	return NULL;
}

void messages_emit(const struct messages *messages, uint64_t loop, size_t cycle,
                   const struct event_sink *sink)
{
	struct event_mpi_function functions[MPI_FUNCTIONS_MAX];
	struct event event = {
		.type = EVENT_MESSAGES,
		.messages = { loop, messages->n_tallies > 0, what_is_missing(messages),
		              .functions = functions },
	};

	FOREACH(tally, messages->tallies, messages->n_tallies) {
		event.messages.complete &= tally->passes > 0 || !tally->imported;
		if (tally->counted.calls == 0)
			continue;
		functions[event.messages.n_functions] = tally->counted;
		functions[event.messages.n_functions++].exact &= tally->counted.steps >= cycle;
	}
	event_emit(sink, &event);
}
