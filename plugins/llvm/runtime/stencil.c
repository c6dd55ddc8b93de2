/* SPDX-License-Identifier: MIT */

/*
 * Time skewing. A grid is a stack of slabs (rows in two dimensions, planes in three), and a run is
 * a series of sweeps over them. A tile is so many sweeps, which advance together as a wave: each
 * stays `lag` slabs behind the one before it, where no slab depends on one that is further away.
 * So every read and write of an element keeps its order, and a slab meets the whole tile of sweeps
 * while it is in the cache.
 */

#include "plan.h"
#include "tile.h"
#include "util/macro.h"
#include <errno.h>

/* A call for each line costs as much as a few dozen points. */
#define LINE_LENGTH_MIN 256

/* Smaller grids are served well enough by the caches. */
#define GRID_BYTES_MIN (12 << 20)

/* The picker needs turns of equal work, so a tile is chosen for so many sweeps. All divide it. */
#define TURN_SWEEPS 32

static const struct tiling tiling = { "stencil", { 8, 16, 4, TURN_SWEEPS, 2 } };

/* The variables of a sweep, after time. With two dimensions a slab has one line. */
enum {
	SLAB,
	LINE,
	POINT,
	DIMENSIONS
};

struct access {
	int64_t start; /* at index 0 in all dimensions */
	int64_t strides[DIMENSIONS];
	struct span bytes, slab_bytes; /* of the sweep, and of its first slab */
};

struct sweep {
	struct span spans[DIMENSIONS];
	struct access accesses[PLAN_ACCESSES_MAX]; /* the store first */
	size_t n_accesses;
};

struct stencil {
	const char *place;
	struct sweep cycle[PLAN_STEPS_MAX];
	int64_t n_cycle, n_kernels, n_sweeps, lag;
	struct span slabs; /* of all sweeps */

	struct tile tile;
	int64_t first_sweep, depth; /* the present tile */
	int64_t front, behind,
		line; /* the next line: the wave's slab, sweeps behind that, lines done */
	int64_t words[LINE_ADDRESSES + PLAN_ACCESSES_MAX];
};

static bool read_sweep(struct plan *plan, struct sweep *sweep)
{
	const struct zone *zone = &plan->zones[plan_word(plan)];
	int last = (int)plan_word(plan);
	struct zone slab = *zone;

	if (zone->empty)
		return false;
	sweep->spans[SLAB] = zone_span(zone, 1);
	sweep->spans[LINE] = last == DIMENSIONS ? zone_span(zone, 2) : (struct span){ 0, 0 };
	sweep->spans[POINT] = zone_span(zone, last);
	zone_clip(&slab, 1, (struct span){ sweep->spans[SLAB].first, sweep->spans[SLAB].first });

	sweep->n_accesses = plan_word(plan);
	FOREACH(access, sweep->accesses, sweep->n_accesses) {
		int64_t size = plan_word(plan);
		struct form address = plan_form(plan);

		*access = (struct access){ .start = address.constant,
			                   .strides = { address.slopes[1],
			                                last == DIMENSIONS ? address.slopes[2] : 0,
			                                address.slopes[last] } };
		if (!access_extent(zone, &address, size, &access->bytes) ||
		    !access_extent(&slab, &address, size, &access->slab_bytes))
			return false;
	}
	return true;
}

static double points_of(const struct sweep *sweep)
{
	return (double)span_length(sweep->spans[SLAB]) * (double)span_length(sweep->spans[LINE]) *
	       (double)span_length(sweep->spans[POINT]);
}

static bool writes_each_point_once(const struct sweep *sweep)
{
	const struct access *store = &sweep->accesses[0];

	return llabs(store->strides[SLAB]) >= span_length(store->slab_bytes) &&
	       (span_length(sweep->spans[LINE]) == 1 ||
	        llabs(store->strides[LINE]) / store->strides[POINT] >=
	                span_length(sweep->spans[POINT]));
}

/* How many slabs apart two accesses can be and still touch the same byte, or -1 for any number. */
static int64_t reach_of(const struct sweep *writer, const struct sweep *other,
                        const struct access *access)
{
	const struct access *store = &writer->accesses[0];
	int64_t stride = store->strides[SLAB],
		shift = other->spans[SLAB].first - writer->spans[SLAB].first;

	if (!spans_overlap(store->bytes, access->bytes))
		return 0;
	if (access->strides[SLAB] != stride || (writer == other && access != store))
		return -1;

	/* The store's nth slab meets the other's mth if stride * (n - m) lies between these. */
	return MAX(llabs((access->slab_bytes.first - store->slab_bytes.last) / stride - shift),
	           llabs((access->slab_bytes.last - store->slab_bytes.first) / stride - shift));
}

static const char *find_lag(struct stencil *stencil)
{
	FOREACH(writer, stencil->cycle, stencil->n_cycle) {
		if (!writes_each_point_once(writer))
			return "the rows of a grid overlap";
		FOREACH(other, stencil->cycle, stencil->n_cycle)
			FOREACH(access, other->accesses, other->n_accesses) {
				int64_t reach = reach_of(writer, other, access);

				if (reach < 0)
					return "its grids overlap";
				stencil->lag = MAX(stencil->lag, reach);
			}
	}
	return NULL;
}

/* Grids that stay in the cache anyway have nothing to gain. */
static const char *check_gain(const struct stencil *stencil)
{
	double bytes = 0;

	FOREACH(sweep, stencil->cycle, stencil->n_cycle) {
		if (span_length(sweep->spans[POINT]) < LINE_LENGTH_MIN)
			return "its lines are too short to gain";
		bytes += points_of(sweep) * (double)sweep->accesses[0].strides[POINT];
	}
	if (bytes < GRID_BYTES_MIN)
		return "it is too small to gain";
	return stencil->lag * tiling.sizes[0] > span_length(stencil->slabs)
	               ? "its points reach too far"
	               : NULL;
}

static const char *read_stencil(struct plan *plan, struct stencil *stencil)
{
	int64_t n_steps = plan_form(plan).constant;

	stencil->n_kernels = plan_word(plan);
	stencil->n_cycle = plan_word(plan);
	stencil->slabs = (struct span){ INT64_MAX, INT64_MIN };
	FOREACH(sweep, stencil->cycle, stencil->n_cycle) {
		if (!read_sweep(plan, sweep))
			return "a grid is empty or not aligned";
		if (plan_watches(plan, sweep->accesses[0].bytes))
			return "its grids overlap";
		stencil->slabs.first = MIN(stencil->slabs.first, sweep->spans[SLAB].first);
		stencil->slabs.last = MAX(stencil->slabs.last, sweep->spans[SLAB].last);
	}
	stencil->n_sweeps = n_steps * stencil->n_kernels;
	return find_lag(stencil) ?: check_gain(stencil);
}

static void begin_tile(struct stencil *stencil)
{
	const struct sweep *sweep = &stencil->cycle[0];
	uint64_t shape = sweep->n_accesses * sweep->accesses[0].strides[POINT] + stencil->lag;

	FOREACH(span, sweep->spans, DIMENSIONS)
		shape = tile_shape(shape, (double)span_length(*span));
	if (stencil->first_sweep % TURN_SWEEPS == 0)
		tile_begin(&stencil->tile, &tiling, shape, stencil->n_sweeps - stencil->first_sweep,
		           points_of(sweep) * TURN_SWEEPS);
	stencil->depth = MIN(stencil->tile.size, stencil->n_sweeps - stencil->first_sweep);
	stencil->front = stencil->slabs.first;
}

/* Returns whether another tile has begun. */
static bool end_tile(struct stencil *stencil)
{
	int64_t done = stencil->first_sweep + stencil->depth;
	bool more = done < stencil->n_sweeps;
	int saved_errno = errno;

	if (!more || done % TURN_SWEEPS == 0) {
		tile_end(&stencil->tile,
		         points_of(&stencil->cycle[0]) * (double)((done - 1) % TURN_SWEEPS + 1));
		plan_log(stencil->place, "swept in tiles of %d", stencil->tile.size);
	}
	stencil->first_sweep = done;
	if (more)
		begin_tile(stencil);
	errno = saved_errno;
	return more;
}

struct stencil *phased_stencil_begin(const char *place, const int64_t *words, ...)
{
	int saved_errno = errno;
	struct stencil *stencil = calloc(1, sizeof(*stencil));
	const char *obstacle = "there is no memory";
	va_list parameters;
	struct plan plan;

	va_start(parameters, words);
	if (stencil)
		obstacle = plan_begin(&plan, words, parameters) ?: read_stencil(&plan, stencil);
	va_end(parameters);
	if (obstacle) {
		plan_log(place, "left to the original loops: %s", obstacle);
		free(TAKE_PTR(stencil));
	} else {
		stencil->place = place;
		begin_tile(stencil);
	}
	errno = saved_errno;
	return stencil;
}

static const int64_t *describe_line(struct stencil *stencil, int64_t number, int64_t slab)
{
	const struct sweep *sweep = &stencil->cycle[number % stencil->n_cycle];
	int64_t at[] = { slab, sweep->spans[LINE].first + stencil->line++,
		         sweep->spans[POINT].first };
	int64_t *word = &stencil->words[LINE_ADDRESSES];

	stencil->words[LINE_KERNEL] = number % stencil->n_kernels;
	stencil->words[LINE_LENGTH] = span_length(sweep->spans[POINT]);
	FOREACH(access, sweep->accesses, sweep->n_accesses) {
		uint64_t address = access->start;

		for (int x = 0; x < DIMENSIONS; x++)
			address += (uint64_t)access->strides[x] * at[x];
		*word++ = (int64_t)address;
	}
	return stencil->words;
}

const int64_t *phased_stencil_next(struct stencil *stencil)
{
	for (;;) {
		int64_t number = stencil->first_sweep + stencil->behind;
		int64_t slab = stencil->front - stencil->behind * stencil->lag;
		const struct sweep *sweep = &stencil->cycle[number % stencil->n_cycle];

		if (spans_overlap(sweep->spans[SLAB], (struct span){ slab, slab }) &&
		    stencil->line < span_length(sweep->spans[LINE]))
			return describe_line(stencil, number, slab);

		stencil->line = 0;
		if (++stencil->behind < stencil->depth)
			continue;
		stencil->behind = 0;
		stencil->front++;
		if (slab >= stencil->slabs.last && !end_tile(stencil)) {
			free(stencil);
			return NULL;
		}
	}
}
