/* SPDX-License-Identifier: MIT */
#include "timing.h"
#include "phased.h"
#include "stats/stats.h"
#include <errno.h>
#include <math.h>

#define SHARES 21
#define STEPS_SETTLING 10
#define TURN_STEPS 8

DEFINE_CLEANUP(struct phased_splitter *, phased_splitter_free);

static struct division at_share(const struct corun *corun, double share)
{
	return (struct division){ (int)lround((1 - share) * corun->problem->n_items), UINT32_MAX };
}

int timing_sweep(struct corun *corun, unsigned n_rounds, json_t **ret, struct error *error)
{
	CLEANUP(freep) double *times_ns = calloc(SHARES * n_rounds, sizeof(double));
	int r = times_ns ? 0 : error_set(error, -ENOMEM, "%m");

	for (int i = 0; i < SHARES && r == 0; i++)
		r = corun_check(corun, at_share(corun, i / (SHARES - 1.0)), error);
	if (r < 0)
		return r;

	/* To and fro, so that each step finds nearly all its data in the right cache. */
	for (unsigned round = 0; round < n_rounds; round++)
		for (int j = 0; j < SHARES; j++) {
			int i = round % 2 ? j : SHARES - 1 - j;

			times_ns[i * n_rounds + round] =
				corun_step(corun, at_share(corun, i / (SHARES - 1.0))).step_ns;
		}
	r = device_check(&corun->device, error);
	if (r < 0)
		return r;

	*ret = json_array();
	for (int i = 0; i < SHARES; i++)
		json_array_append_new(
			*ret,
			json_integer(llround(stats_median(times_ns + i * n_rounds, n_rounds))));
	return 0;
}

static struct division advised(const struct phased_splitter *splitter)
{
	return (struct division){ (int)phased_splitter_cut(splitter),
		                  phased_splitter_threshold(splitter) };
}

static double step_advised(struct corun *corun, struct phased_splitter *splitter)
{
	struct step_times times = corun_step(corun, advised(splitter));

	phased_splitter_charge(splitter, (uint64_t)times.host_ns, (uint64_t)times.device_ns);
	return times.step_ns;
}

int timing_race(struct corun *corun, double share, unsigned lanes, unsigned n_rounds, json_t **ret,
                struct error *error)
{
	const struct problem *problem = corun->problem;
	CLEANUP(phased_splitter_freep) struct phased_splitter *splitter = NULL;
	json_auto_t *fixed_ns = json_array(), *splitter_ns = json_array();
	int r;

	if (lanes > 0 && !problem->matrix.lengths)
		return error_set(error, -EINVAL, "%s has no rows; leave out --lanes",
		                 problem->kernel->name);
	splitter = lanes > 0 ? phased_splitter_new_rows(problem->matrix.lengths, problem->n_items,
	                                                lanes)
	                     : phased_splitter_new(problem->n_items);
	if (!splitter)
		return error_set(error, -ENOMEM, "%m");
	r = corun_check(corun, at_share(corun, share), error)
	            ?: corun_check(corun, advised(splitter), error);
	if (r < 0)
		return r;

	for (int i = 0; i < STEPS_SETTLING; i++)
		step_advised(corun, splitter);
	for (unsigned round = 0; round < n_rounds; round++) {
		for (int i = 0; i < TURN_STEPS; i++)
			json_array_append_new(splitter_ns,
			                      json_real(step_advised(corun, splitter)));
		for (int i = 0; i < TURN_STEPS; i++)
			json_array_append_new(
				fixed_ns,
				json_real(corun_step(corun, at_share(corun, share)).step_ns));
	}

	r = corun_check(corun, advised(splitter), error);
	if (r == 0)
		*ret = json_pack("{sO sO si sI}", "fixed_ns", fixed_ns, "splitter_ns", splitter_ns,
		                 "cut", advised(splitter).cut, "threshold",
		                 (json_int_t)advised(splitter).threshold);
	return r;
}
