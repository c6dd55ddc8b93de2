/* SPDX-License-Identifier: MIT */

/* Decides, with the numbers of one call, whether a product's steps may run and are worth it. */

#include "multiply.h"
#include "plan.h"
#include "tile.h"
#include "util/macro.h"
#include <errno.h>
#include <math.h>

/* Below this, what a BLAS gains does not repay loading it and waking its threads. */
#define BLAS_WORK_MIN (1 << 24)

/* Columns of B. The first, half a megabyte of doubles, suits a cache of the core's own. */
#define TILE_MAX 1024
static const struct tiling tiling = { "product", { 256, 512, 128, TILE_MAX, 64 } };

struct product {
	int64_t element_size, reuse_min;
	struct form c;
	struct step steps[PLAN_STEPS_MAX];
	size_t n_steps;
};

static void swap_roles(struct form *form)
{
	int64_t along_i = form->slopes[ROLE_I];

	form->slopes[ROLE_I] = form->slopes[ROLE_J];
	form->slopes[ROLE_J] = along_i;
}

/* Exchanges I with J, and so A with B, which leaves the step's meaning as it is. */
static void transpose(struct step *step)
{
	struct form a = step->a;

	if (step->kind == STEP_MULTIPLY) {
		step->a = step->b;
		step->b = a;
	}
	step->zone = zone_reorder(&step->zone, (const int[]){ ROLE_J, ROLE_I, ROLE_K });
	swap_roles(&step->a);
	swap_roles(&step->b);
	swap_roles(&step->c);
}

static void read_product(struct plan *plan, struct product *product)
{
	product->element_size = plan_word(plan);
	product->reuse_min = plan_word(plan);
	product->c = plan_form(plan);
	product->n_steps = 0;
	for (int64_t left = plan_word(plan); left > 0; left--) {
		struct step *step = &product->steps[product->n_steps];
		const struct zone *zone;
		int roles[3];

		*step = (struct step){ .kind = plan_word(plan), .c = product->c };
		zone = &plan->zones[plan_word(plan)];
		FOREACH(role, roles, ELEMENTSOF(roles))
			*role = (int)plan_word(plan);
		step->zone = zone_reorder(zone, roles);
		step->factor = plan->reals[plan_word(plan)];
		if (step->kind != STEP_FILL && step->kind != STEP_MIRROR)
			step->a = plan_form(plan);
		if (step->kind == STEP_MULTIPLY)
			step->b = plan_form(plan);
		product->n_steps += !zone->empty;
	}
}

static double length_of(const struct zone *zone, int x)
{
	return (double)span_length(zone_span(zone, x));
}

/* How many values of x go with one of y, at most. */
static double width_of(const struct zone *zone, int x, int y)
{
	return MIN(length_of(zone, x), (double)(zone->most[x][y] + zone->most[y][x] + 1));
}

static double area_of(const struct zone *zone, int x, int y)
{
	return MIN(length_of(zone, x) * width_of(zone, y, x),
	           length_of(zone, y) * width_of(zone, x, y));
}

/* Multiplications, at most. */
static double work_of(const struct zone *zone)
{
	return area_of(zone, ROLE_I, ROLE_J) *
	       MIN(width_of(zone, ROLE_K, ROLE_I), width_of(zone, ROLE_K, ROLE_J));
}

static const char *check_gain(const struct product *product)
{
	double work = 0, elements = 0;

	FOREACH(step, product->steps, product->n_steps) {
		if (step->kind != STEP_MULTIPLY)
			continue;
		work += work_of(&step->zone);
		elements += area_of(&step->zone, ROLE_I, ROLE_J) +
		            area_of(&step->zone, ROLE_I, ROLE_K) +
		            area_of(&step->zone, ROLE_J, ROLE_K);
	}
	return work <= (double)product->reuse_min * elements ? "it is too thin to gain" : NULL;
}

/* A box around all the elements of C that are written. */
static struct zone written_box(const struct product *product)
{
	struct span spans[] = { { INT64_MAX, INT64_MIN }, { INT64_MAX, INT64_MIN } };
	struct zone box;

	FOREACH(step, product->steps, product->n_steps)
		for (int x = ROLE_I; x <= ROLE_J; x++)
			for (int y = ROLE_I; y <= ROLE_J; y++)
				if (x == y || step->kind == STEP_MIRROR) {
					spans[x].first = MIN(spans[x].first,
					                     zone_span(&step->zone, y).first);
					spans[x].last =
						MAX(spans[x].last, zone_span(&step->zone, y).last);
				}
	zone_init(&box);
	zone_clip(&box, ROLE_I, spans[ROLE_I]);
	zone_clip(&box, ROLE_J, spans[ROLE_J]);
	return box;
}

/* Mirroring may wait until the end if all else stays on one side of the diagonal. */
static bool keeps_to_one_side(const struct product *product)
{
	bool below = true, above = true;

	FOREACH(step, product->steps, product->n_steps) {
		below &= step->zone.most[ROLE_J][ROLE_I] <= 0;
		above &= step->zone.most[ROLE_I][ROLE_J] <= 0;
	}
	return below || above;
}

static const char *check_memory(const struct plan *plan, const struct product *product)
{
	const struct form *c = &product->c;
	int64_t size = product->element_size;
	struct zone box = written_box(product);
	struct span written, read;
	int along;

	if (!access_extent(&box, c, size, &written))
		return "its matrices are not aligned";
	if (plan_watches(plan, written))
		return "its result overlaps what it reads";
	along = llabs(c->slopes[ROLE_J]) <= llabs(c->slopes[ROLE_I]) ? ROLE_J : ROLE_I;
	if (c->slopes[along] == 0 || llabs(c->slopes[ROLE_I + ROLE_J - along] / c->slopes[along]) <
	                                     span_length(zone_span(&box, along)))
		return "the rows of its result overlap";

	FOREACH(step, product->steps, product->n_steps) {
		const struct form *operands[] = { &step->a, &step->b };
		bool copies = step->kind == STEP_COPY ||
		              (step->kind == STEP_SCALE && memcmp(&step->a, c, sizeof(*c)) != 0);
		size_t n = step->kind == STEP_MULTIPLY ? 2 : copies;

		if (step->kind == STEP_MIRROR && !keeps_to_one_side(product))
			return "it writes elements twice";
		FOREACH(operand, operands, n) {
			if (!access_extent(&step->zone, *operand, size, &read))
				return "its matrices are not aligned";
			if (spans_overlap(read, written))
				return "its result overlaps what it reads";
		}
	}
	return NULL;
}

/* Factors are multiplied together first. And at a factor of 0, a BLAS would overlook a NaN. */
static const char *check_factors(const struct product *product)
{
	FOREACH(step, product->steps, product->n_steps) {
		bool normal = product->element_size == sizeof(float) ? isnormal((float)step->factor)
		                                                     : isnormal(step->factor);

		if (!normal && (step->kind == STEP_MULTIPLY || step->factor != 0))
			return "a factor is zero, tiny or not finite";
	}
	return NULL;
}

/* Makes C run along J, and a mirror a plain copy. */
static void orient(struct step *step)
{
	if (step->kind == STEP_MIRROR) {
		step->a = step->c;
		swap_roles(&step->c);
	}
	if (llabs(step->c.slopes[ROLE_J]) > llabs(step->c.slopes[ROLE_I]))
		transpose(step);
}

/* Steps with the same number take about as long as each other, for the same work. */
static uint64_t shape_of(const struct step *step, int64_t element_size)
{
	uint64_t shape = element_size;

	for (int x = ROLE_I; x <= ROLE_K; x++) {
		shape = tile_shape(shape, length_of(&step->zone, x));
		for (int y = ROLE_I; y < x; y++)
			shape = tile_shape(shape,
			                   (double)(step->zone.most[x][y] + step->zone.most[y][x]));
	}
	return shape * 4 + (step->a.slopes[ROLE_K] == element_size) * 2 +
	       (step->b.slopes[ROLE_K] == element_size);
}

static void run_step(const char *place, const struct step *step, int64_t element_size, void *space)
{
	typeof(run_step_float) *run =
		element_size == sizeof(float) ? run_step_float : run_step_double;
	double work = step->kind == STEP_MULTIPLY ? work_of(&step->zone) : 0;
	struct tile tile;

	if (step->kind != STEP_MULTIPLY) {
		run(step, 0, NULL);
	} else if (work >= BLAS_WORK_MIN && blas_multiply(step, element_size)) {
		plan_log(place, "multiplied by the BLAS");
	} else {
		tile_begin(&tile, &tiling, shape_of(step, element_size),
		           span_length(zone_span(&step->zone, ROLE_J)), work);
		run(step, tile.size, space);
		tile_end(&tile, work);
		plan_log(place, "multiplied in tiles of %d", tile.size);
	}
}

static const char *run_product(const char *place, const struct plan *plan, struct product *product)
{
	const char *obstacle = check_gain(product) ?: check_factors(product) ?: check_memory(plan, product);
	int64_t columns = 0;
	void *space;

	if (obstacle)
		return obstacle;
	FOREACH(step, product->steps, product->n_steps) {
		orient(step);
		columns = MAX(columns, span_length(zone_span(&step->zone, ROLE_J)));
	}
	space = multiply_space(MIN(columns, TILE_MAX));
	if (!space)
		return "there is no memory to pack it in";
	FOREACH(step, product->steps, product->n_steps)
		run_step(place, step, product->element_size, space);
	free(space);
	return NULL;
}

int phased_product(const char *place, const int64_t *words, ...)
{
	int saved_errno = errno;
	struct product product;
	const char *obstacle;
	va_list parameters;
	struct plan plan;

	va_start(parameters, words);
	obstacle = plan_begin(&plan, words, parameters);
	va_end(parameters);
	if (!obstacle) {
		read_product(&plan, &product);
		obstacle = run_product(place, &plan, &product);
	}
	if (obstacle)
		plan_log(place, "left to the original loops: %s", obstacle);
	errno = saved_errno;
	return !obstacle;
}
