/* SPDX-License-Identifier: MIT */
#include "insight/offload/score.h"
#include <math.h>

static size_t best_of_sweep(const struct lesson *lesson)
{
	size_t best = 0;

	for (size_t i = 1; i < SWEEP_SHARES; i++)
		if (lesson->sweep_ns[i] < lesson->sweep_ns[best])
			best = i;
	return best;
}

static double efficiency(const struct lesson *lesson, double share)
{
	return lesson->sweep_ns[best_of_sweep(lesson)] / lesson_ns(lesson, share);
}

/* Another verdict is judged at its own split: `both` with a sliver of the work would always do. */
static bool is_right(const struct lesson *lesson, enum offload_verdict verdict, double share)
{
	double ns[VERDICTS];

	lesson_times(lesson, ns);
	return verdict == verdict_choose(ns) || VERDICT_TOLERANCE * efficiency(lesson, share) >= 1;
}

static struct held_out judge(const struct advisor *advisor, const struct lesson *lesson)
{
	struct traits traits = lesson->traits;
	struct offer offer = advisor_offer(advisor, &traits);
	double ns[VERDICTS];

	lesson_times(lesson, ns);
	return (struct held_out){
		.best = verdict_choose(ns),
		.best_share = (double)best_of_sweep(lesson) / (SWEEP_SHARES - 1),
		.best_gain = 1 / efficiency(lesson, 0),
		.offer = offer,
		.is_right = !traits.obstacle && is_right(lesson, offer.verdict, offer.share),
		.efficiency = efficiency(lesson, offer.share),
	};
}

void advisor_score(const struct machine *machine, const struct accelerator *device,
                   const struct lesson *lessons, size_t n, struct advisor_score *ret)
{
	struct advisor untrained, trained;
	size_t n_right[VERDICTS] = { 0 };

	*ret = (struct advisor_score){ 0 };
	advisor_init(&untrained, machine, device, NULL, 0, NULL);
	FOREACH(lesson, lessons, n) {
		struct held_out *kernel = &ret->kernels[lesson - lessons];
		struct held_out priced = judge(&untrained, lesson);

		advisor_init(&trained, machine, device, lessons, n, lesson);
		*kernel = judge(&trained, lesson);
		ret->n_right += kernel->is_right;
		ret->efficiency += kernel->efficiency / (double)n;
		ret->n_prices_right += priced.is_right;
		ret->prices_efficiency += priced.efficiency / (double)n;
		ret->halves_efficiency += efficiency(lesson, 0.5) / (double)n;
		for (enum offload_verdict verdict = 0; verdict < VERDICTS; verdict++)
			n_right[verdict] +=
				is_right(lesson, verdict,
			                 verdict == VERDICT_BOTH ? 0.5 : verdict == VERDICT_GPU);
	}

	for (enum offload_verdict verdict = 0; verdict < VERDICTS; verdict++)
		if (n_right[verdict] > n_right[ret->constant])
			ret->constant = verdict;
	ret->n_constant_right = n_right[ret->constant];
}
