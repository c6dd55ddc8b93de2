/* SPDX-License-Identifier: MIT */

/*
 * The machine's figures price each run's memory traffic, page faults and messages. What is left of
 * its time goes with the speed of a core, and bends at no cache, so it is in proportion to the
 * rounds of the loops. At another size or on another machine, each part is priced anew.
 */

#include "insight/forecast/price.h"
#include <errno.h>

/* With less of the time in counted loops, a formula for the time itself is safer. */
#define COUNTED_SHARE_MIN 0.5

/* Arithmetic hides some of the traffic, and not all that is streamed comes from afar. */
#define MEMORY_SHARE_MAX 0.8

/* A constant or a formula must cut the error so much to be believed. */
#define GAIN_MIN 1.5

/* A smaller share of the step needs no price of its own. */
#define SHARE_NOTED 0.02
#define SYNC_SHARE_UNPRICED 0.1

/*
 * glibc maps each block above this size on its own, and keeps at most twice the largest smaller one
 * that it has freed. So once two blocks together are above it, it gives both back when they are.
 */
#define KEPT_BLOCK_BYTES_MAX (32.0 * MIB)

/* Deviations: of those faults, which hang on the heap's history, and of a change of machine. */
#define REFAULTS_DOUBT 0.5
#define MACHINE_DOUBT 0.15

#define LIMIT_REACH 1e4

const char *const charge_names[CHARGES] = {
	[CHARGE_ARITHMETIC] = "arithmetic", [CHARGE_MEMORY] = "memory",
	[CHARGE_FAULTS] = "faults",         [CHARGE_MESSAGES] = "messages",
	[CHARGE_WAITING] = "waiting",
};

static double whole(const struct laws *laws, enum quantity quantity, const double *x)
{
	return fmax(round(laws_value(laws, quantity, x)), 1);
}

static double all_threads(const struct laws *laws, const double *x)
{
	return whole(laws, QUANTITY_RANKS, x) * whole(laws, QUANTITY_THREADS, x);
}

static double thread_bytes(const struct laws *laws, const double *x)
{
	return laws_value(laws, QUANTITY_WORKING_SET_BYTES, x) / whole(laws, QUANTITY_THREADS, x);
}

static double memory_ns(const struct laws *laws, const struct machine *machine, const double *x)
{
	double bytes = thread_bytes(laws, x);
	double streamed =
		laws_value(laws, QUANTITY_STREAMED_BYTES, x) / whole(laws, QUANTITY_THREADS, x);

	return fmax(streamed, bytes) * machine_byte_ns(machine, bytes, all_threads(laws, x));
}

/* A collective goes up or down a tree. */
static double messages_ns(const struct laws *laws, const struct machine *machine, const double *x)
{
	double levels = ceil(log2(whole(laws, QUANTITY_RANKS, x)));
	double calls = laws_value(laws, QUANTITY_SENDS, x) +
	               levels * laws_value(laws, QUANTITY_COLLECTIVES, x);
	double bytes = laws_value(laws, QUANTITY_SENT_BYTES, x) +
	               levels * laws_value(laws, QUANTITY_COLLECTIVE_BYTES, x);

	if (levels == 0 || isnan(machine->message_ns))
		return 0;
	return calls * machine->message_ns + bytes / machine->message_bytes_per_ns;
}

static double refaulted_bytes(const struct laws *laws, const double *x)
{
	double block = laws_value(laws, QUANTITY_BLOCK_BYTES, x);
	double allocated = laws_value(laws, QUANTITY_ALLOCATED_BYTES, x);

	return block * fmin(round(allocated / block), 2) > KEPT_BLOCK_BYTES_MAX && block > 0
	               ? allocated
	               : 0;
}

/* The factors that no run may exceed, and how far the allocator did what is expected of it. */
static void fit_factors(struct tariff *tariff)
{
	const struct laws *laws = tariff->laws;
	double x[FORMULA_VARIABLES], expected = 0, seen = 0, busy_ns = 0;

	tariff->memory = tariff->messages = 1;
	for (size_t i = 0; i < laws->design->n_points; i++) {
		const struct workload *run = &laws->workloads[i];

		design_coordinates(laws->design, i, x);
		tariff->memory = fmin(tariff->memory, MEMORY_SHARE_MAX * run->busy_ns /
		                                              memory_ns(laws, tariff->base, x));
		tariff->messages =
			fmin(tariff->messages, run->sync_ns / messages_ns(laws, tariff->base, x));
		expected += refaulted_bytes(laws, x) / tariff->base->page_bytes;
		seen += refaulted_bytes(laws, x) > 0 ? run->faults : 0;
		tariff->vector_share += run->vector_share * run->busy_ns;
		busy_ns += run->busy_ns;
	}
	tariff->refaults = expected > 0 ? seen / expected : 1;
	tariff->vector_share = fmin(tariff->vector_share / busy_ns, 1);
}

/* What is left of each run's time. */
struct remains {
	size_t n;
	double step_ns[REGRESSION_POINTS_MAX];
	double arithmetic_ns[REGRESSION_POINTS_MAX];
	double loops_ns[REGRESSION_POINTS_MAX];
	double faults_ns[REGRESSION_POINTS_MAX];
	double blocked_ns[REGRESSION_POINTS_MAX];
	double waits_ns[REGRESSION_POINTS_MAX];
};

static void find_remains(const struct tariff *tariff, struct remains *ret)
{
	const struct laws *laws = tariff->laws;
	double x[FORMULA_VARIABLES];

	for (size_t i = 0; i < laws->design->n_points; i++) {
		const struct workload *run = &laws->workloads[i];
		double rest_ns, faults_ns;

		design_coordinates(laws->design, i, x);
		rest_ns = run->busy_ns - tariff->memory * memory_ns(laws, tariff->base, x);
		faults_ns = fmin(run->faults / run->threads * tariff->base->fault_ns,
		                 MEMORY_SHARE_MAX * rest_ns);
		ret->step_ns[i] = workload_step_ns(run);
		ret->arithmetic_ns[i] = rest_ns - faults_ns;
		ret->loops_ns[i] = laws_loops_ns(laws, x) / whole(laws, QUANTITY_THREADS, x);
		ret->faults_ns[i] = refaulted_bytes(laws, x) > 0 ? NAN : faults_ns;
		ret->blocked_ns[i] = run->blocked_ns;
		ret->waits_ns[i] =
			run->sync_ns - tariff->messages * messages_ns(laws, tariff->base, x);
	}
	ret->n = laws->design->n_points;
}

/*
 * Least squares without one run, or with all for `out` past the last. Errors are relative, and a
 * longer step counts for more, since it is nearer to what will be asked.
 */
static void fit_line(const struct remains *remains, size_t out, bool with_constant,
                     double *ret_slope, double *ret_constant)
{
	double w = 0, wx = 0, wy = 0, wxx = 0, wxy = 0;

	for (size_t i = 0; i < remains->n; i++) {
		double weight = i == out ? 0 : 1 / remains->step_ns[i];

		w += weight;
		wx += weight * remains->loops_ns[i];
		wy += weight * remains->arithmetic_ns[i];
		wxx += weight * remains->loops_ns[i] * remains->loops_ns[i];
		wxy += weight * remains->loops_ns[i] * remains->arithmetic_ns[i];
	}
	*ret_constant = with_constant ? (wy * wxx - wx * wxy) / (w * wxx - wx * wx) : 0;
	*ret_constant = CLAMP(isfinite(*ret_constant) ? *ret_constant : 0, 0, wy / w);
	*ret_slope = (wxy - *ret_constant * wx) / wxx;
}

static double line_error(const struct remains *remains, bool with_constant)
{
	double squares = 0, slope, constant;

	for (size_t i = 0; i < remains->n; i++) {
		fit_line(remains, i, with_constant, &slope, &constant);
		squares +=
			pow((constant + slope * remains->loops_ns[i] - remains->arithmetic_ns[i]) /
		                    remains->step_ns[i],
		            2);
	}
	return sqrt(squares / (double)remains->n);
}

static int fit_minor(const struct design *design, const struct remains *remains,
                     const double *values_ns, struct ranking *ret)
{
	for (size_t i = 0; i < remains->n; i++)
		if (values_ns[i] > SHARE_NOTED * remains->step_ns[i])
			return laws_search(design, values_ns, remains->step_ns, ret);
	return 0;
}

/*
 * Threads and ranks wait for the slowest, for a share of their busy time. Waits that clearly do
 * not follow that get a formula. Gives the error of either.
 */
static int fit_waits(struct tariff *tariff, const struct remains *remains, double *ret_error)
{
	const struct laws *laws = tariff->laws;
	double x[FORMULA_VARIABLES], levels[REGRESSION_POINTS_MAX];
	double shares = 0, all_levels = 0, squares = 0;

	for (size_t i = 0; i < remains->n; i++) {
		design_coordinates(laws->design, i, x);
		levels[i] = log2(all_threads(laws, x));
		all_levels += levels[i];
		shares += remains->waits_ns[i] / laws->workloads[i].busy_ns;
	}
	tariff->imbalance = all_levels > 0 ? fmax(shares / all_levels, 0) : 0;
	for (size_t i = 0; i < remains->n; i++)
		squares += pow((tariff->imbalance * levels[i] * laws->workloads[i].busy_ns -
		                remains->waits_ns[i]) /
		                       remains->step_ns[i],
		               2);
	*ret_error = sqrt(squares / (double)remains->n);

	if (fit_minor(laws->design, remains, remains->waits_ns, &tariff->waits) < 0)
		return -ENOMEM;
	if (tariff->waits.n > 0 &&
	    GAIN_MIN * tariff->waits.candidates[0].error + SHARE_NOTED / 2 < *ret_error) {
		tariff->imbalance = 0;
		*ret_error = tariff->waits.candidates[0].error;
	} else {
		tariff->waits = (struct ranking){ 0 };
	}
	return 0;
}

int tariff_fit(struct tariff *tariff, const struct laws *laws, const struct machine *base)
{
	const struct design *design = laws->design;
	struct remains remains;
	double waits_error;

	*tariff = (struct tariff){ .laws = laws, .base = base };
	fit_factors(tariff);
	find_remains(tariff, &remains);
	if (laws->share >= COUNTED_SHARE_MIN) {
		bool with_constant =
			GAIN_MIN * line_error(&remains, true) < line_error(&remains, false);

		fit_line(&remains, remains.n, with_constant, &tariff->loops, &tariff->fixed_ns);
		tariff->error = line_error(&remains, with_constant);
	} else {
		if (laws_search(design, remains.arithmetic_ns, remains.step_ns,
		                &tariff->arithmetic) < 0)
			return -ENOMEM;
		tariff->error = tariff->arithmetic.candidates[0].error;
	}
	if (fit_minor(design, &remains, remains.faults_ns, &tariff->faults) < 0 ||
	    fit_minor(design, &remains, remains.blocked_ns, &tariff->blocked) < 0 ||
	    fit_waits(tariff, &remains, &waits_error) < 0)
		return -ENOMEM;

	tariff->error = hypot(
		hypot(tariff->error, waits_error),
		hypot(tariff->faults.candidates[0].error, tariff->blocked.candidates[0].error));
	return 0;
}

const char *tariff_obstacle(const struct tariff *tariff, const struct machine *machine)
{
	const struct laws *laws = tariff->laws;
	size_t n_counted = 0;
	bool matter = false;

	for (size_t i = 0; i < laws->design->n_points; i++) {
		const struct workload *run = &laws->workloads[i];

		if (laws->design->points[i].row->process->ranks < 2)
			continue;
		matter |= run->sync_ns >= SYNC_SHARE_UNPRICED * workload_step_ns(run);
		n_counted += run->sends + run->collectives > 0 &&
		             isfinite(run->sent_bytes + run->collective_bytes);
	}
	if (matter && (isnan(tariff->base->message_ns) || isnan(machine->message_ns)))
		return "messages have no price until 'phasectl calibrate' has run under mpirun";
	if (matter && n_counted < LAWS_POINTS_MIN)
		return "the messages of at least three runs must have been counted, with their bytes";
	return NULL;
}

static double best_value(const struct ranking *ranking, const double *x)
{
	return formula_value(&ranking->candidates[0].formula, x);
}

struct bill tariff_price(const struct tariff *tariff, const struct machine *machine,
                         const double x[FORMULA_VARIABLES])
{
	const struct laws *laws = tariff->laws;
	const struct machine *base = tariff->base;
	double threads = whole(laws, QUANTITY_THREADS, x);
	double arithmetic_ns = tariff->fixed_ns + tariff->loops * laws_loops_ns(laws, x) / threads +
	                       best_value(&tariff->arithmetic, x);
	double slowness =
		(1 - tariff->vector_share) * base->scalar_flops_per_ns /
			machine->scalar_flops_per_ns +
		tariff->vector_share * base->vector_flops_per_ns / machine->vector_flops_per_ns;
	double usual_ns = best_value(&tariff->faults, x) * machine->fault_ns / base->fault_ns;
	double refaults_ns = tariff->refaults * refaulted_bytes(laws, x) / machine->page_bytes *
	                     machine->fault_ns;
	struct bill bill = { .ns = {
				     [CHARGE_ARITHMETIC] = slowness * arithmetic_ns,
				     [CHARGE_MEMORY] = tariff->memory * memory_ns(laws, machine, x),
				     [CHARGE_FAULTS] = fmax(usual_ns, refaults_ns),
				     [CHARGE_MESSAGES] =
					     tariff->messages * messages_ns(laws, machine, x),
			     } };
	double busy_ns =
		bill.ns[CHARGE_ARITHMETIC] + bill.ns[CHARGE_MEMORY] + bill.ns[CHARGE_FAULTS];

	bill.ns[CHARGE_WAITING] = tariff->imbalance * log2(all_threads(laws, x)) * busy_ns +
	                          best_value(&tariff->waits, x) + best_value(&tariff->blocked, x);
	bill.total_ns = busy_ns + bill.ns[CHARGE_MESSAGES] + bill.ns[CHARGE_WAITING];
	bill.doubt = tariff->arithmetic.n > 0
	                     ? ranking_spread(&tariff->arithmetic, x, arithmetic_ns)
	                     : laws_spread(laws, x);
	bill.doubt =
		hypot(bill.doubt, REFAULTS_DOUBT * fmax(refaults_ns - usual_ns, 0) / bill.total_ns);
	bill.doubt = hypot(bill.doubt, streq(machine->cpu, base->cpu) ? 0 : MACHINE_DOUBT);
	return bill;
}

bool limit_is_passed(const struct laws *laws, const struct machine *machine, unsigned limit,
                     const double x[FORMULA_VARIABLES])
{
	double sharers = fmin(all_threads(laws, x), machine->cores);

	if (limit == LIMIT_ALLOCATOR)
		return refaulted_bytes(laws, x) > 0;
	if (limit == LIMIT_MEMORY)
		return fmax(laws_value(laws, QUANTITY_RESIDENT_BYTES, x),
		            laws_value(laws, QUANTITY_WORKING_SET_BYTES, x)) *
		               fmax(sharers / whole(laws, QUANTITY_THREADS, x), 1) >
		       machine->memory_bytes;
	return limit < machine->n_caches &&
	       thread_bytes(laws, x) * (limit + 1 == machine->n_caches ? sharers : 1) >
	               machine->cache_bytes[limit];
}

double limit_find(const struct laws *laws, const struct machine *machine, unsigned limit,
                  const double x[FORMULA_VARIABLES], size_t variable)
{
	double at[FORMULA_VARIABLES], low, high;

	memcpy(at, x, sizeof(at));
	design_range(laws->design, variable, &low, &high);
	at[variable] = low;
	if (limit_is_passed(laws, machine, limit, at))
		return NAN;
	at[variable] = high *= LIMIT_REACH;
	if (!limit_is_passed(laws, machine, limit, at))
		return NAN;

	while (high > low * (1 + 1e-4)) {
		at[variable] = sqrt(low * high);
		*(limit_is_passed(laws, machine, limit, at) ? &high : &low) = at[variable];
	}
	return high;
}
