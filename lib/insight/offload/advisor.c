/* SPDX-License-Identifier: MIT */
#include "insight/offload/advisor.h"
#include "stats/stats.h"
#include <math.h>

/* A lesson in which launches and transfers take more of the device's time says little of its work.
 */
#define OVERHEAD_SHARE_MAX 0.5

/* Above these, a phase has the mark. */
#define VECTOR_SHARE_MARKED 0.5
#define LIBRARY_SHARE_MARKED 0.1

/* A tree holds for a host that is within this factor of the one in its lessons. */
#define THREADS_FACTOR 2

double lesson_ns(const struct lesson *lesson, double share)
{
	double at = share * (SWEEP_SHARES - 1);
	size_t i = MIN((size_t)at, SWEEP_SHARES - 2);

	return lesson->sweep_ns[i] +
	       (at - (double)i) * (lesson->sweep_ns[i + 1] - lesson->sweep_ns[i]);
}

void lesson_times(const struct lesson *lesson, double ret_ns[VERDICTS])
{
	ret_ns[VERDICT_CPU] = lesson->sweep_ns[0];
	ret_ns[VERDICT_GPU] = lesson->sweep_ns[SWEEP_SHARES - 1];
	ret_ns[VERDICT_BOTH] = INFINITY;
	FOREACH(ns, lesson->sweep_ns + 1, SWEEP_SHARES - 2)
		ret_ns[VERDICT_BOTH] = fmin(ret_ns[VERDICT_BOTH], *ns);
}

/* The quote may be for only a part of the kernel. */
static double factor_of(const struct quote *quote, const double ns[VERDICTS])
{
	double work_ns = ns[VERDICT_GPU] - quote->launches_ns - quote->transfer_ns;

	return work_ns > (1 - OVERHEAD_SHARE_MAX) * ns[VERDICT_GPU]
	               ? work_ns / ns[VERDICT_CPU] * quote->host_ns / quote->device_ns
	               : NAN;
}

static struct correction marks_of(const struct traits *traits)
{
	return (struct correction){ .marks = {
					    [MARK_ANY] = true,
					    [MARK_VECTOR] =
						    traits->vector_share > VECTOR_SHARE_MARKED,
					    [MARK_LIBRARY] =
						    traits->library_share > LIBRARY_SHARE_MARKED,
				    } };
}

void advisor_init(struct advisor *advisor, const struct machine *machine,
                  const struct accelerator *device, const struct lesson *lessons, size_t n,
                  const struct lesson *left_out)
{
	struct example examples[TREE_EXAMPLES_MAX];
	double threads[TREE_EXAMPLES_MAX];

	*advisor = (struct advisor){ .machine = machine, .device = device };
	FOREACH(lesson, lessons, n) {
		struct traits traits = lesson->traits;
		size_t i = advisor->n_lessons;
		struct quote quote;

		if (lesson == left_out || traits.obstacle)
			continue;

		quote = quote_price(&traits, machine, device);
		memcpy(examples[i].traits, traits.values, sizeof(traits.values));
		lesson_times(lesson, examples[i].ns);
		advisor->corrections[i] = marks_of(&traits);
		advisor->corrections[i].factor = factor_of(&quote, examples[i].ns);
		threads[i] = traits.threads;
		advisor->n_lessons++;
	}

	advisor->threads = stats_median(threads, advisor->n_lessons);
	decision_tree_fit(&advisor->tree, examples, advisor->n_lessons);
	for (size_t i = 0; i < advisor->n_lessons; i++)
		advisor->corrections[i].verdict =
			decision_tree_ask(&advisor->tree, examples[i].traits);
}

/* The product of the factors of its marks, or NaN if it has one of those from `end` on. */
static double explained(const struct correction *correction, const double *factors, enum mark end)
{
	double product = 1;

	for (enum mark mark = 0; mark < MARKS; mark++)
		if (correction->marks[mark])
			product *= mark < end ? factors[mark] : NAN;
	return product;
}

/*
 * Each mark has a factor: the median of what the earlier marks leave unexplained, in the lessons
 * that have it and no later one. Only lessons with the same verdict count.
 */
static double correct(const struct advisor *advisor, const struct traits *traits,
                      enum offload_verdict verdict)
{
	struct correction own = marks_of(traits);
	double factors[MARKS], rests[TREE_EXAMPLES_MAX];

	for (enum mark mark = 0; mark < MARKS; mark++) {
		size_t n = 0;

		factors[mark] = 1;
		FOREACH(other, advisor->corrections, advisor->n_lessons) {
			rests[n] = other->factor / explained(other, factors, mark + 1);
			n += other->verdict == verdict && other->marks[mark] && !isnan(rests[n]);
		}
		if (n > 0)
			factors[mark] = stats_median(rests, n);
	}
	return explained(&own, factors, MARKS);
}

struct offer advisor_offer(const struct advisor *advisor, struct traits *traits)
{
	struct offer offer = { VERDICT_CPU, .ns = traits->ns };

	if (traits->obstacle)
		return offer;

	offer.quote = quote_price(traits, advisor->machine, advisor->device);
	offer.verdict = decision_tree_ask(&advisor->tree, traits->values);
	offer.quote.device_ns *= correct(advisor, traits, offer.verdict);
	offer.by_tree = fabs(log(traits->threads / advisor->threads)) <= log(THREADS_FACTOR);

	/* The suite cannot speak for a phase whose launches or transfers rule its verdict out. */
	if (offer.verdict != VERDICT_CPU &&
	    quote_ns(&offer.quote, quote_share(&offer.quote, offer.verdict)) >= traits->ns)
		offer.by_tree = false;
	if (!offer.by_tree)
		offer.verdict = quote_verdict(&offer.quote);

	offer.is_too_large = traits->footprint_bytes * quote_share(&offer.quote, offer.verdict) >
	                     advisor->device->memory_bytes;
	if (offer.is_too_large) {
		offer.verdict = VERDICT_CPU;
		offer.by_tree = false;
	}
	offer.share = quote_share(&offer.quote, offer.verdict);
	offer.ns = quote_ns(&offer.quote, offer.share);
	return offer;
}
