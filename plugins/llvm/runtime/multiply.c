/* SPDX-License-Identifier: MIT */

/*
 * The steps of a product over any zone and with any strides. This is compiled once for each REAL.
 *
 * A multiplication is laid out as in Goto's method. A tile of B is packed into narrow panels and
 * stays in the cache, while panels of A pass over it, each pair adding to a block of C that is held
 * in registers. Panels are padded with zeros where a triangle or band ends, and each pair runs only
 * over the K that both have, so the work follows the zone.
 */

#include "multiply.h"
#include "util/macro.h"

typedef REAL real;

/* By two vectors, this makes twelve sums: enough to hide their latency, with sixteen registers. */
#define ROWS 6

/* Adds factor * A * B to a block. If `careful`, it fails and adds nothing where that has a NaN. */
typedef bool block_function(int64_t depth, const real *a, const real *b, real factor, real *c,
                            ptrdiff_t stride, bool careful);

#define UNROLLED _Pragma("GCC unroll 6") for

#define DEFINE_BLOCK(name, bytes, attributes)                                                  \
	attributes static bool name(int64_t depth, const real *a, const real *b, real factor,  \
	                            real *c, ptrdiff_t stride, bool careful)                   \
	{                                                                                      \
		typedef real vector                                                            \
			__attribute__((vector_size(bytes), aligned(sizeof(real)), may_alias)); \
		const vector *row = (const vector *)b;                                         \
		vector sums[ROWS][2], all = { 0 };                                             \
                                                                                               \
		UNROLLED(int i = 0; i < ROWS; i++)                                             \
		{                                                                              \
			sums[i][0] = sums[i][1] = all;                                         \
			__builtin_prefetch(c + i * stride);                                    \
			__builtin_prefetch((vector *)(c + i * stride) + 1);                    \
		}                                                                              \
		for (; depth > 0; depth--, a += ROWS, row += 2) {                              \
			UNROLLED(int i = 0; i < ROWS; i++)                                     \
			{                                                                      \
				sums[i][0] += a[i] * row[0];                                   \
				sums[i][1] += a[i] * row[1];                                   \
			}                                                                      \
		}                                                                              \
		UNROLLED(int i = 0; i < ROWS; i++)                                             \
		{                                                                              \
			all += sums[i][0] + sums[i][1];                                        \
		}                                                                              \
		for (size_t j = 0; careful && j < (bytes) / sizeof(real); j++)                 \
			if (__builtin_isnan(all[j]))                                           \
				return false;                                                  \
		UNROLLED(int i = 0; i < ROWS; i++)                                             \
		{                                                                              \
			((vector *)(c + i * stride))[0] += factor * sums[i][0];                \
			((vector *)(c + i * stride))[1] += factor * sums[i][1];                \
		}                                                                              \
		return true;                                                                   \
	}

DEFINE_BLOCK(block_128, 16, )
#ifdef __x86_64__
DEFINE_BLOCK(block_256, 32, __attribute__((target("avx2,fma"))))
DEFINE_BLOCK(block_512, 64, __attribute__((target("avx512f"))))
#endif

struct kernel {
	block_function *block;
	int64_t columns;
};

/* The widest that the CPU has and that the matrix can fill. */
static struct kernel choose_kernel(int64_t columns)
{
#ifdef __x86_64__
	if (columns > 64 / (int64_t)sizeof(real) && __builtin_cpu_supports("avx512f"))
		return (struct kernel){ block_512, 2 * 64 / sizeof(real) };
	if (columns > 32 / (int64_t)sizeof(real) && __builtin_cpu_supports("avx2") &&
	    __builtin_cpu_supports("fma"))
		return (struct kernel){ block_256, 2 * 32 / sizeof(real) };
#endif
	return (struct kernel){ block_128, 2 * 16 / sizeof(real) };
}

static real *at(const struct form *matrix, int x, int64_t at_x, int y, int64_t at_y)
{
	return element_at(matrix, x, at_x, y, at_y);
}

static struct span one(int64_t x)
{
	return (struct span){ x, x };
}

static struct span piece(struct span whole, int64_t first, int64_t length)
{
	return span_meet(whole, (struct span){ first, first + length - 1 });
}

/* Some rows of A or columns of B, as panels of a width: panel[k - depths.first][x - its first]. */
struct packed {
	real *panels;
	int role;
	int64_t width;
	struct span lines, depths;
};

static real *panel_of(const struct packed *packed, int64_t x, int64_t k)
{
	return packed->panels + (x - packed->lines.first) * PANEL_DEPTH +
	       (k - packed->depths.first) * packed->width;
}

static struct span depths_of(const struct packed *packed, const struct zone *zone,
                             struct span lines)
{
	return span_meet(packed->depths, zone_span_at(zone, ROLE_K, packed->role, lines));
}

static void pack_panel(const struct packed *packed, const struct form *matrix,
                       const struct zone *zone, struct span lines)
{
	struct span depths = depths_of(packed, zone, lines);
	int64_t width = packed->width, length = span_length(lines), n_depths = span_length(depths);
	ptrdiff_t across = matrix->slopes[packed->role] / (ptrdiff_t)sizeof(real);
	ptrdiff_t along = matrix->slopes[ROLE_K] / (ptrdiff_t)sizeof(real);
	bool whole = zone_pairs_all(zone, packed->role, lines, ROLE_K, depths);

	if (n_depths == 0)
		return;

	real *to = panel_of(packed, lines.first, depths.first);
	const real *from = at(matrix, packed->role, lines.first, ROLE_K, depths.first);

	if (!whole || length < width)
		memset(to, 0, n_depths * width * sizeof(real));
	if (whole && across == 1) {
		for (int64_t k = 0; k < n_depths; k++)
			for (int64_t x = 0; x < length; x++)
				to[k * width + x] = from[k * along + x];
		return;
	}
	for (int64_t x = 0; x < length; x++) {
		struct span own = depths_of(packed, zone, one(lines.first + x));

		for (int64_t k = own.first - depths.first; k <= own.last - depths.first; k++)
			to[k * width + x] = from[k * along + x * across];
	}
}

static void pack(const struct packed *packed, const struct form *matrix, const struct zone *zone)
{
	for (int64_t x = packed->lines.first; x <= packed->lines.last; x += packed->width)
		pack_panel(packed, matrix, zone, piece(packed->lines, x, packed->width));
}

/* Padding times infinity is a NaN that the source does not have, so such blocks go without. */
static void multiply_plainly(const struct step *step, struct span rows, struct span columns,
                             struct span depths)
{
	const struct zone *zone = &step->zone;

	for (int64_t i = rows.first; i <= rows.last; i++) {
		struct span js = span_meet(columns, zone_span_at(zone, ROLE_J, ROLE_I, one(i)));

		for (int64_t j = js.first; j <= js.last; j++) {
			struct span ks = span_meet(zone_span_at(zone, ROLE_K, ROLE_I, one(i)),
			                           zone_span_at(zone, ROLE_K, ROLE_J, one(j)));
			real sum = 0;

			ks = span_meet(ks, depths);
			for (int64_t k = ks.first; k <= ks.last; k++)
				sum += *at(&step->a, ROLE_I, i, ROLE_K, k) *
				       *at(&step->b, ROLE_J, j, ROLE_K, k);
			*at(&step->c, ROLE_I, i, ROLE_J, j) += (real)step->factor * sum;
		}
	}
}

/* Between C and a copy of a block that is cut short or does not lie along memory. */
static void exchange(const struct step *step, struct span rows, struct span columns,
                     real copy[ROWS][PANEL_WIDTH_MAX], bool back)
{
	for (int64_t i = rows.first; i <= rows.last; i++) {
		struct span js =
			span_meet(columns, zone_span_at(&step->zone, ROLE_J, ROLE_I, one(i)));

		for (int64_t j = js.first; j <= js.last; j++) {
			real *element = at(&step->c, ROLE_I, i, ROLE_J, j);
			real *twin = &copy[i - rows.first][j - columns.first];

			*(back ? element : twin) = *(back ? twin : element);
		}
	}
}

static void multiply_block(const struct step *step, const struct kernel *kernel,
                           const struct packed *a, struct span rows, const struct packed *b,
                           struct span columns)
{
	const struct zone *zone = &step->zone;
	struct span depths = span_meet(depths_of(a, zone, rows), depths_of(b, zone, columns));
	int64_t depth = span_length(depths);

	if (depth == 0 ||
	    span_length(span_meet(columns, zone_span_at(zone, ROLE_J, ROLE_I, rows))) == 0)
		return;

	const real *from_a = panel_of(a, rows.first, depths.first),
		   *from_b = panel_of(b, columns.first, depths.first);
	bool padded = !zone_pairs_all(zone, ROLE_I, rows, ROLE_K, depths) ||
	              !zone_pairs_all(zone, ROLE_J, columns, ROLE_K, depths),
	     done;

	if (span_length(rows) == ROWS && span_length(columns) == kernel->columns &&
	    step->c.slopes[ROLE_J] == sizeof(real) &&
	    zone_pairs_all(zone, ROLE_I, rows, ROLE_J, columns)) {
		done = kernel->block(depth, from_a, from_b, (real)step->factor,
		                     at(&step->c, ROLE_I, rows.first, ROLE_J, columns.first),
		                     step->c.slopes[ROLE_I] / (ptrdiff_t)sizeof(real), padded);
	} else {
		real copy[ROWS][PANEL_WIDTH_MAX] = { 0 };

		exchange(step, rows, columns, copy, false);
		done = kernel->block(depth, from_a, from_b, (real)step->factor, copy[0],
		                     PANEL_WIDTH_MAX, padded);
		exchange(step, rows, columns, copy, true);
	}
	if (!done)
		multiply_plainly(step, rows, columns, depths);
}

/* All rows that meet one packed tile of B. */
static void multiply_tile(const struct step *step, const struct kernel *kernel,
                          const struct packed *b, real *space)
{
	struct span all = zone_span(&step->zone, ROLE_I);
	struct span met = span_meet(zone_span_at(&step->zone, ROLE_I, ROLE_J, b->lines),
	                            zone_span_at(&step->zone, ROLE_I, ROLE_K, b->depths));
	struct packed a = { .role = ROLE_I, .width = ROWS, .depths = b->depths };

	a.panels = space;
	/* Blocks begin at the same rows whatever the tile. */
	for (int64_t top = met.first - (met.first - all.first) % ROWS; top <= met.last;
	     top += PACKED_ROWS) {
		a.lines = piece(all, top, PACKED_ROWS);
		pack(&a, &step->a, &step->zone);
		for (int64_t i = top; i <= a.lines.last; i += ROWS)
			for (int64_t j = b->lines.first; j <= b->lines.last; j += b->width)
				multiply_block(step, kernel, &a, piece(a.lines, i, ROWS), b,
				               piece(b->lines, j, b->width));
	}
}

static void multiply(const struct step *step, int64_t tile, real *space)
{
	struct span columns = zone_span(&step->zone, ROLE_J),
		    depths = zone_span(&step->zone, ROLE_K);
	struct kernel kernel = choose_kernel(span_length(columns));
	struct packed b = { .panels = space + PACKED_ROWS * PANEL_DEPTH,
		            .role = ROLE_J,
		            .width = kernel.columns };

	for (int64_t j = columns.first; j <= columns.last; j += tile)
		for (int64_t k = depths.first; k <= depths.last; k += PANEL_DEPTH) {
			b.lines = piece(columns, j, tile);
			b.depths = piece(depths, k, PANEL_DEPTH);
			if (span_length(depths_of(&b, &step->zone, b.lines)) == 0)
				continue;
			pack(&b, &step->b, &step->zone);
			multiply_tile(step, &kernel, &b, space);
		}
}

static void set_row(const struct step *step, int64_t i, struct span columns)
{
	ptrdiff_t to = step->c.slopes[ROLE_J] / (ptrdiff_t)sizeof(real);
	ptrdiff_t from = step->a.slopes[ROLE_J] / (ptrdiff_t)sizeof(real);
	real *c = at(&step->c, ROLE_I, i, ROLE_J, columns.first), factor = (real)step->factor;
	const real *a = at(&step->a, ROLE_I, i, ROLE_J, columns.first);
	int64_t length = span_length(columns);

	if (step->kind == STEP_FILL)
		for (int64_t j = 0; j < length; j++)
			c[j * to] = factor;
	else
		for (int64_t j = 0; j < length; j++)
			c[j * to] = factor * a[j * from];
}

void RUN_STEP(const struct step *step, int64_t tile, void *space)
{
	struct span rows = zone_span(&step->zone, ROLE_I);

	if (step->kind == STEP_MULTIPLY)
		multiply(step, tile, (real *)((char *)space + -(uintptr_t)space % CACHE_LINE));
	else
		for (int64_t i = rows.first; i <= rows.last; i++)
			set_row(step, i, zone_span_at(&step->zone, ROLE_J, ROLE_I, one(i)));
}
