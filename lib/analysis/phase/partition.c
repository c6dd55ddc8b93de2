/* SPDX-License-Identifier: MIT */

/*
 * A phase within a step is code that runs at the same time of the step. Each function gets a
 * histogram of its samples' positions, and is cut where its stretches run at different times, as
 * inlined kernels do. These pieces are grouped, the hottest first, by the cosine of their
 * histograms. A caller and its callees, or the threads of a team, thus end up in one phase.
 *
 * Waiting, communication and interludes never share a phase with other work, and nor does what two
 * Python functions do, unless it is too little to stand alone.
 */

#include "analysis/phase/fold.h"
#include "util/radix.h"
#include <errno.h>
#include <math.h>

/* Twice this: positions from before the boundary moved have bins of their own. */
#define POSITION_BINS 32
#define BINS (2 * POSITION_BINS)

/* In narrower bins, the evenly spaced samples of one step would seem to avoid each other. */
#define BIN_POINTS_MIN 10

/*
 * Neighbouring kernels that jitter by a tenth of the step have a cosine of about 0.6. The present
 * grouping is kept unless the evidence against it exceeds the margin.
 */
#define COSINE_TOGETHER 0.75
#define COSINE_MARGIN 0.15
#define COSINE_CUT 0.5

/* A new phase needs this share of the points, and an old one half as much. */
#define PART_SHARE_MIN 0.02
#define PART_POINTS_MIN 6
#define CUT_POINTS_MIN 16

/* In batches nothing shows what runs together, and any function this hot stands alone. */
#define BATCH_SHARE_MIN 0.05

/* The mean age of code that has run in only half the steps is this far from that of the rest. */
#define AGE_GAP_MAX 0.25

#define GROUPS_MAX 48

/* This leaves room for all the hotter code at higher addresses. */
#define MINOR_UNITS_MAX ((size_t)FOLD_UNITS_MAX - FOLD_POINTS / PART_POINTS_MIN)

enum duty {
	DUTY_WORK,
	DUTY_INTERLUDE,
	DUTY_COMMUNICATION,
	DUTY_WAITING
};

struct histogram {
	int16_t bins[BINS];
	int n;
};

struct piece {
	const struct fold_point *points;
	struct histogram histogram;
	enum duty duty;
	double age;   /* of its points on average, from 0 for the last step to 1 for the first */
	bool partial; /* of its function */
	struct phase *phase; /* before this fit, or NULL */
	struct group *group;
};

struct group {
	const struct piece *founder;
	struct histogram histogram;
	int part; /* or -1 if it is too small */
};

struct fit {
	const struct fold *fold;
	const struct partition *old;
	struct fold_point points[FOLD_POINTS]; /* by address, with positions as bins */
	struct piece pieces[FOLD_UNITS_MAX];   /* by address */
	struct piece *hottest[FOLD_UNITS_MAX];
	size_t n_pieces;
	struct group groups[GROUPS_MAX];
	size_t n_groups;
	uint16_t peers[FOLD_POINTS]; /* of each step */
	size_t n_steps;
	uint16_t visitor[FOLD_POINTS]; /* by step: the last piece seen in it, from 1 */
};

int partition_find_unit(const struct partition *partition, const struct function *function,
                        uint64_t ip)
{
	size_t low = 0, high = partition->n_units;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (partition->units[middle].ip <= ip)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > 0 && partition->units[low - 1].function == function &&
	    share_home(partition->units[low - 1].ip, ip))
		return low - 1;
	if (low < partition->n_units && partition->units[low].function == function &&
	    share_home(partition->units[low].ip, ip))
		return low;

	/* A framework runs many small functions, and those that are new belong with their home. */
	for (size_t near = less_by(low, 1);
	     ip >> FOLD_HOME_SHIFT && near < MIN(low + 1, partition->n_units); near++)
		if (share_home(partition->units[near].ip, ip))
			return (int)near;
	return -1;
}

int partition_find(const struct partition *partition, const struct function *function, uint64_t ip)
{
	int unit = partition_find_unit(partition, function, ip);

	return unit < 0 ? -1 : partition->units[unit].part;
}

static void histogram_count(struct histogram *histogram, const struct fold_point *point, int n)
{
	histogram->bins[point->stale * POSITION_BINS + point->position] += n;
	histogram->n += n;
}

static int histogram_dot(const struct histogram *a, const struct histogram *b)
{
	int sum = 0;

	for (size_t i = 0; i < BINS; i++)
		sum += a->bins[i] * b->bins[i];
	return sum;
}

/* The chance that two different points share a bin. Unlike the plain square it has no bias. */
static double histogram_square(const struct histogram *histogram)
{
	double n = histogram->n, pairs = histogram_dot(histogram, histogram) - n;

	return n > 1 ? fmax(pairs / (n * (n - 1)), 1.0 / BINS) : 1;
}

static double histogram_cosine(const struct histogram *a, const struct histogram *b)
{
	return histogram_dot(a, b) / ((double)a->n * b->n) /
	       sqrt(histogram_square(a) * histogram_square(b));
}

static size_t point_age(const struct fit *fit, const struct fold_point *point)
{
	return (uint16_t)(fit->fold->steps - point->step);
}

/*
 * Code with a share q of every step shows in one of n points with a chance above qn / (1 + qn).
 * An interlude shows in clearly fewer of the steps since it was first seen.
 */
static bool is_interlude(struct fit *fit, const struct piece *piece)
{
	int n = piece->histogram.n, steps = 0;
	float points = 0, expected = 0;
	size_t span = 0;

	FOREACH(point, piece->points, n) {
		uint16_t *visitor = &fit->visitor[point->step % FOLD_POINTS];

		steps += *visitor != fit->n_pieces;
		*visitor = fit->n_pieces;
		span = MAX(span, point_age(fit, point));
	}
	if (n < PART_POINTS_MIN || 4 * steps > 3 * n)
		return false;

	span = steps > 1 ? MIN(span, fit->n_steps) : fit->n_steps;
	FOREACH(peers, fit->peers + fit->n_steps - span, span)
		points += *peers;
	FOREACH(peers, fit->peers + fit->n_steps - span, span)
		expected += n * *peers / (points + n * *peers);
	return steps + 1.5 * sqrt(steps) < 0.75 * expected;
}

static enum duty piece_duty(struct fit *fit, const struct piece *piece)
{
	int spinning = 0;

	FOREACH(point, piece->points, piece->histogram.n)
		spinning += point->spinning;
	if (2 * spinning > piece->histogram.n)
		return DUTY_WAITING;
	if (piece->points->function->role == FUNCTION_COMMUNICATION)
		return DUTY_COMMUNICATION;
	return is_interlude(fit, piece) ? DUTY_INTERLUDE : DUTY_WORK;
}

/* How many of a function's points lie before the best place to cut it, or 0. */
static size_t find_cut(const struct fit *fit, const struct fold_point *points,
                       const struct histogram *whole)
{
	int margin = MAX(CUT_POINTS_MIN, PART_SHARE_MIN * fit->fold->n_points);
	struct histogram before = { 0 }, after = *whole;
	double least = COSINE_CUT;
	size_t cut = 0;

	for (int i = 1; i + margin <= whole->n && !fit->fold->batched; i++) {
		double cosine;

		histogram_count(&before, &points[i - 1], 1);
		histogram_count(&after, &points[i - 1], -1);
		if (i < margin || points[i].ip == points[i - 1].ip)
			continue;
		cosine = histogram_cosine(&before, &after);
		if (cosine < least) {
			least = cosine;
			cut = i;
		}
	}
	return cut;
}

static void add_pieces(struct fit *fit, const struct fold_point *points, size_t n, bool partial)
{
	struct histogram histogram = { 0 };
	struct piece *piece;
	size_t cut;
	int part;

	FOREACH(point, points, n)
		histogram_count(&histogram, point, 1);
	cut = find_cut(fit, points, &histogram);
	if (cut > 0) {
		add_pieces(fit, points, cut, true);
		add_pieces(fit, points + cut, n - cut, true);
		return;
	}
	if (fit->n_pieces >= (n < PART_POINTS_MIN ? MINOR_UNITS_MAX : FOLD_UNITS_MAX))
		return;

	part = partition_find(fit->old, points->function, points[n / 2].ip);
	piece = &fit->pieces[fit->n_pieces];
	fit->hottest[fit->n_pieces++] = piece;
	*piece = (struct piece){
		.points = points,
		.histogram = histogram,
		.partial = partial,
		.phase = part >= 0 ? fit->old->parts[part] : NULL,
	};
	FOREACH(point, points, n)
		piece->age += point_age(fit, point) / ((double)fit->n_steps * n);
	piece->duty = piece_duty(fit, piece);
}

static int compare_heat(const void *a, const void *b)
{
	const struct piece *x = *(struct piece *const *)a, *y = *(struct piece *const *)b;

	return COMPARE(y->histogram.n, x->histogram.n) ?: COMPARE(x, y);
}

static int find_pieces(struct fit *fit)
{
	const struct fold *fold = fit->fold;
	size_t n = fold->n_points, bins = CLAMP(n / BIN_POINTS_MIN, 8, POSITION_BINS);

	for (size_t i = 0; i < n; i++)
		if (i == 0 || fold->points[i].step != fold->points[i - 1].step)
			fit->peers[fit->n_steps++] = fold->points[i].peers;

	memcpy(fit->points, fold->points, n * sizeof(*fit->points));
	FOREACH(point, fit->points, n)
		point->position = point->position * bins >> 16;
	if (radix_sort(fit->points, n, sizeof(*fit->points)) < 0)
		return -ENOMEM;
	for (size_t first = 0, i = 1; i <= n; i++)
		if (i == n || fit->points[i].function != fit->points[first].function ||
		    !share_home(fit->points[i].ip, fit->points[first].ip)) {
			add_pieces(fit, fit->points + first, i - first, false);
			first = i;
		}
	qsort(fit->hottest, fit->n_pieces, sizeof(*fit->hottest), compare_heat);
	return 0;
}

/* Code that took over from other code runs at the same time of the step, but in other steps. */
static bool are_contemporary(const struct piece *a, const struct piece *b)
{
	double noise = sqrt(1.0 / a->histogram.n + 1.0 / b->histogram.n);

	return fabs(a->age - b->age) <= fmax(AGE_GAP_MAX, noise);
}

/* Positive if the piece belongs in the group. */
static double affinity(const struct fit *fit, const struct piece *piece, const struct group *group)
{
	double bias = 0;

	if (piece->duty != group->founder->duty || !are_contemporary(piece, group->founder) ||
	    !share_home(piece->points->ip, group->founder->points->ip))
		return -1;
	if (fit->fold->batched)
		return piece->duty == DUTY_WORK ? -1 : 1;
	if (piece->phase && group->founder->phase)
		bias = piece->phase == group->founder->phase ? COSINE_MARGIN : -COSINE_MARGIN;
	return histogram_cosine(&piece->histogram, &group->histogram) + bias - COSINE_TOGETHER;
}

static bool has_home(const struct piece *piece)
{
	return !share_home(piece->points->ip, 0);
}

static struct group *first_of_home(struct fit *fit, const struct piece *piece)
{
	FOREACH(group, fit->groups, fit->n_groups)
		if (share_home(group->founder->points->ip, piece->points->ip))
			return group;
	return NULL;
}

static void group_pieces(struct fit *fit)
{
	for (size_t i = 0; i < fit->n_pieces; i++) {
		struct piece *piece = fit->hottest[i];
		double best = 0;

		if (i > 0 && piece->histogram.n < PART_POINTS_MIN / 2) {
			struct group *first = first_of_home(fit, piece);

			/* What a Python function does in many small pieces may still add up. */
			if (!has_home(piece) || (first && first->histogram.n >= PART_POINTS_MIN))
				continue;
			piece->group = first;
		}
		FOREACH(group, fit->groups, piece->group ? 0 : fit->n_groups) {
			double value = affinity(fit, piece, group);

			if (value > best) {
				best = value;
				piece->group = group;
			}
		}
		if (!piece->group) {
			if (fit->n_groups == GROUPS_MAX)
				continue;
			piece->group = &fit->groups[fit->n_groups++];
			piece->group->founder = piece;
		}
		FOREACH(point, piece->points, piece->histogram.n)
			histogram_count(&piece->group->histogram, point, 1);
	}
}

static bool leads_group(const struct fit *fit, const struct function *function)
{
	FOREACH(group, fit->groups, fit->n_groups)
		if (group->founder->points->function == function)
			return true;
	return false;
}

/* The phase that the founder once led, or else the one it was in if that has lost its leader. */
static struct phase *inherit_phase(const struct fit *fit, struct phase_table *table,
                                   const struct piece *founder)
{
	struct phase *found = NULL;

	FOREACH(phase, table->phases, table->n_phases)
		if (!phase->pinned && phase->anchor == founder->points->function &&
		    share_home(phase->anchor_ip, founder->points->ip) &&
		    (!found || phase == founder->phase))
			found = phase;
	if (!found && founder->phase && !founder->phase->pinned &&
	    share_home(founder->phase->anchor_ip, founder->points->ip) &&
	    !leads_group(fit, founder->phase->anchor))
		found = founder->phase;
	return found;
}

/* Young code is judged by its share of the points since it came. */
static bool group_matters(struct fit *fit, const struct group *group, bool known)
{
	double share = fit->fold->batched ? BATCH_SHARE_MIN : PART_SHARE_MIN;
	double needed = fmax(PART_POINTS_MIN, share * fit->fold->n_points);

	if (group->founder->duty == DUTY_INTERLUDE)
		needed = PART_POINTS_MIN + needed / 4;
	if (group->founder->age < AGE_GAP_MAX / 2)
		needed = fmax(PART_POINTS_MIN, 2 * group->founder->age * needed);
	known |= has_home(group->founder) && first_of_home(fit, group->founder) == group;
	return group == fit->groups || group->histogram.n >= (known ? needed / 2 : needed);
}

static void adopt_phase(struct phase *phase, const struct piece *founder)
{
	const struct fold_point *middle = &founder->points[founder->histogram.n / 2];

	phase->pinned = true;
	phase->interlude = founder->duty == DUTY_INTERLUDE;
	phase->anchor = middle->function;
	phase->anchor_ip = middle->ip;
	if (founder->partial && !phase->offset && middle->function->start) {
		phase->offset =
			(middle->ip - middle->function->start) % (UINT64_C(1) << FOLD_HOME_SHIFT);
		phase->labelled_samples = 0;
	}
}

static size_t choose_parts(struct fit *fit, struct phase_table *table, struct phase **parts)
{
	size_t n = 0;

	FOREACH(part, fit->old->parts, fit->old->n_parts) {
		(*part)->pinned = false;
		phase_table_touch(table, *part);
	}
	FOREACH(group, fit->groups, fit->n_groups) {
		struct phase *phase = inherit_phase(fit, table, group->founder);

		group->part = -1;
		if (n == FOLD_PARTS_MAX || !group_matters(fit, group, phase))
			continue;
		parts[n] = phase ?: phase_table_add(table);
		adopt_phase(parts[n], group->founder);
		group->part = n++;
	}
	return n;
}

/* Minor code goes to the part that most likely runs at its time. */
static int likeliest_part(const struct fit *fit, const struct piece *piece)
{
	double best = -1;
	int part = 0;

	FOREACH(group, fit->groups, fit->n_groups) {
		double overlap = 1 + histogram_dot(&piece->histogram, &group->histogram);

		if (group->founder->duty != piece->duty)
			overlap /= FOLD_POINTS;
		if (!share_home(piece->points->ip, group->founder->points->ip))
			overlap /= FOLD_POINTS;
		if (group->part >= 0 && overlap > best) {
			best = overlap;
			part = group->part;
		}
	}
	return part;
}

int partition_fit(struct partition *partition, const struct fold *fold, struct phase_table *table)
{
	CLEANUP(freep) struct fit *fit = calloc(1, sizeof(*fit));

	if (!fit)
		return -ENOMEM;
	fit->fold = fold;
	fit->old = partition;
	if (find_pieces(fit) < 0)
		return -ENOMEM;
	group_pieces(fit);

	partition->n_parts = choose_parts(fit, table, partition->parts);
	partition->n_units = 0;
	FOREACH(piece, fit->pieces, fit->n_pieces)
		partition->units[partition->n_units++] = (struct fold_unit){
			.ip = piece->points->ip,
			.function = piece->points->function,
			.credit = 2 * piece->histogram.n,
			.part = piece->group && piece->group->part >= 0
			                ? piece->group->part
			                : likeliest_part(fit, piece),
		};
	return 0;
}
