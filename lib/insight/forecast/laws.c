/* SPDX-License-Identifier: MIT */

/*
 * Runs differ in which loops they got round to counting. So each loop's rounds get a formula of
 * their own, and the totals are taken from those formulas, and not from the runs.
 */

#include "insight/forecast/laws.h"
#include <errno.h>

/* Counts that no formula fits so well depend on more than the parameters. */
#define ROUNDS_ERROR_MAX 0.25

int laws_search(const struct design *design, const double *values, const double *scales,
                struct ranking *ret)
{
	struct search_point points[REGRESSION_POINTS_MAX];
	bool any = false;
	size_t n = 0;

	ret->n = 0;
	ret->candidates[0] = (struct candidate){ 0 };
	for (size_t i = 0; i < design->n_points; i++) {
		if (!isfinite(values[i]) || !(scales || values[i] > 0))
			continue;
		points[n] = (struct search_point){ .y = values[i],
			                           .scale = scales ? scales[i] : values[i] };
		design_coordinates(design, i, points[n++].x);
		any |= values[i] > 0;
	}
	return any && n >= LAWS_POINTS_MIN
	               ? search_formula(points, n, design->n_variables, ret, NULL)
	               : 0;
}

static const struct event_work *work_at(const struct design *design, size_t point)
{
	return run_process_main_loop(design->points[point].row->process)->work;
}

/* A program that is compiled for each size keeps its lines, though not its addresses. */
static bool is_same_loop(const struct event_work_loop *a, const struct event_work_loop *b)
{
	return a->code == b->code || (a->line && a->line == b->line &&
	                              streq(a->function, b->function) && a->counts && b->counts &&
	                              fabs(a->counts->instructions / a->rounds -
	                                   b->counts->instructions / b->rounds) < 1);
}

static const struct event_work_loop *find_in(const struct event_work *work,
                                             const struct event_work_loop *wanted)
{
	FOREACH(loop, work ? work->loops : NULL, work ? work->n_loops : 0)
		if (is_same_loop(loop, wanted))
			return loop;
	return NULL;
}

/* Each run counts by its samples. */
static double mean_round_ns(const struct laws *laws, const struct loop_law *loop)
{
	double sum = 0, weights = 0, x[FORMULA_VARIABLES];

	for (size_t i = 0; i < laws->design->n_points; i++) {
		const struct event_work *work = work_at(laws->design, i);
		const struct event_work_loop *found = find_in(work, loop->about);

		if (!found || !(found->share >= 0))
			continue;
		design_coordinates(laws->design, i, x);
		sum += (double)work->samples * found->share * laws->workloads[i].cpu_ns /
		       formula_value(&loop->rounds.candidates[0].formula, x);
		weights += (double)work->samples;
	}
	return weights > 0 ? sum / weights : 0;
}

static int add_loop(struct laws *laws, const struct event_work_loop *about)
{
	struct loop_law *loop = &laws->loops[laws->n_loops];
	double rounds[REGRESSION_POINTS_MAX];

	FOREACH(known, laws->loops, laws->n_loops)
		if (is_same_loop(known->about, about))
			return 0;
	if (!workload_is_counted(about) || laws->n_loops == LAWS_LOOPS_MAX)
		return 0;

	for (size_t i = 0; i < laws->design->n_points; i++) {
		const struct event_work_loop *found = find_in(work_at(laws->design, i), about);

		rounds[i] = found ? found->rounds : NAN;
	}
	if (laws_search(laws->design, rounds, NULL, &loop->rounds) < 0)
		return -ENOMEM;
	if (loop->rounds.n == 0 || loop->rounds.candidates[0].error > ROUNDS_ERROR_MAX)
		return 0;

	loop->about = about;
	loop->round_ns = mean_round_ns(laws, loop);
	laws->n_loops++;
	return 0;
}

static void list_values(const struct laws *laws, size_t point, double ret[static QUANTITIES])
{
	const struct run_process *process = laws->design->points[point].row->process;
	const struct workload *workload = &laws->workloads[point];
	const struct event_work *work = work_at(laws->design, point);
	const struct event_allocations *allocations = work ? work->allocations : NULL;
	double x[FORMULA_VARIABLES];

	memset(ret, 0, QUANTITIES * sizeof(*ret));
	design_coordinates(laws->design, point, x);
	FOREACH(loop, laws->loops, laws->n_loops) {
		const struct event_work_counts *its = loop->about->counts;
		double scale =
			formula_value(&loop->rounds.candidates[0].formula, x) / loop->about->rounds;

		ret[QUANTITY_INSTRUCTIONS] += scale * its->instructions;
		ret[QUANTITY_FLOPS] += scale * its->flops;
		ret[QUANTITY_BYTES] += scale * its->bytes;
		ret[QUANTITY_STREAMED_BYTES] += scale * its->streamed_bytes;
	}
	ret[QUANTITY_WORKING_SET_BYTES] = workload->working_set_bytes;
	ret[QUANTITY_RESIDENT_BYTES] =
		process->status ? (double)process->status->resident_bytes : 0;
	ret[QUANTITY_ALLOCATED_BYTES] = allocations ? allocations->allocated_bytes : 0;
	ret[QUANTITY_BLOCK_BYTES] = allocations ? (double)allocations->block_bytes : 0;
	ret[QUANTITY_SENDS] = workload->sends;
	ret[QUANTITY_SENT_BYTES] = workload->sent_bytes;
	ret[QUANTITY_COLLECTIVES] = workload->collectives;
	ret[QUANTITY_COLLECTIVE_BYTES] = workload->collective_bytes;
	ret[QUANTITY_RANKS] = (double)MAX(process->ranks, 1);
	ret[QUANTITY_THREADS] = workload->threads;
}

static int fit_quantities(struct laws *laws, double loops_error)
{
	double values[QUANTITIES], column[REGRESSION_POINTS_MAX];
	struct ranking ranking;

	for (enum quantity quantity = 0; quantity < QUANTITIES; quantity++) {
		for (size_t i = 0; i < laws->design->n_points; i++) {
			list_values(laws, i, values);
			column[i] = values[quantity];
		}
		if (laws_search(laws->design, column, NULL, &ranking) < 0)
			return -ENOMEM;
		laws->formulas[quantity] = ranking.candidates[0];
		if (quantity <= QUANTITY_STREAMED_BYTES)
			laws->formulas[quantity].error =
				hypot(ranking.candidates[0].error, loops_error);
	}
	return 0;
}

static int measure_point(struct laws *laws, size_t point)
{
	const struct design_point *at = &laws->design->points[point];
	struct workload *workload = &laws->workloads[point];
	double scale;

	if (workload_measure(at->row->process, run_process_main_loop(at->row->process), workload) <
	    0)
		return -ENOMEM;

	scale = at->step_ns / workload_step_ns(workload);
	workload->busy_ns *= scale;
	workload->sync_ns *= scale;
	workload->blocked_ns *= scale;
	return 0;
}

int laws_fit(struct laws *laws, const struct design *design)
{
	const struct workload *longest;
	double x[FORMULA_VARIABLES], error = 0;

	laws->design = design;
	longest = laws->workloads = calloc(design->n_points, sizeof(*laws->workloads));
	if (!laws->workloads)
		return -ENOMEM;

	for (size_t i = 0; i < design->n_points; i++) {
		if (measure_point(laws, i) < 0)
			return -ENOMEM;
		if (laws->workloads[i].busy_ns > longest->busy_ns)
			longest = &laws->workloads[i];
	}
	for (size_t i = 0; i < design->n_points; i++) {
		const struct event_work *work = work_at(design, i);

		FOREACH(loop, work ? work->loops : NULL, work ? work->n_loops : 0)
			if (add_loop(laws, loop) < 0)
				return -ENOMEM;
	}

	design_coordinates(design, longest - laws->workloads, x);
	laws->share = fmin(laws_loops_ns(laws, x) / (longest->busy_ns * longest->threads), 1);
	FOREACH(loop, laws->loops, laws->n_loops)
		error += loop->rounds.candidates[0].error * loop->round_ns *
		         formula_value(&loop->rounds.candidates[0].formula, x) /
		         laws_loops_ns(laws, x);
	return fit_quantities(laws, fmax(error, 0));
}

void laws_done(struct laws *laws)
{
	free(TAKE_PTR(laws->workloads));
}

double laws_value(const struct laws *laws, enum quantity quantity,
                  const double x[FORMULA_VARIABLES])
{
	return fmax(formula_value(&laws->formulas[quantity].formula, x), 0);
}

double laws_loops_ns(const struct laws *laws, const double x[FORMULA_VARIABLES])
{
	double ns = 0;

	FOREACH(loop, laws->loops, laws->n_loops)
		ns += loop->round_ns * formula_value(&loop->rounds.candidates[0].formula, x);
	return ns;
}

double laws_spread(const struct laws *laws, const double x[FORMULA_VARIABLES])
{
	double sum = 0;

	FOREACH(loop, laws->loops, laws->n_loops) {
		double rounds = formula_value(&loop->rounds.candidates[0].formula, x);

		sum += loop->round_ns * rounds * ranking_spread(&loop->rounds, x, rounds);
	}
	return laws->n_loops > 0 ? sum / laws_loops_ns(laws, x) : 0;
}
