/* SPDX-License-Identifier: MIT */
#include "engine/budget.h"
#include "util/clock.h"
#include <math.h>

/* In the job's CPU time: the shortest run that keeps to its budget, and what can be saved up. */
#define SHORT_RUN_NS (10.0 * NS_PER_S)
#define SAVINGS_NS (75.0 * NS_PER_S)

/* Of the budget: what steady watching may spend, and what samples and hits may always have. */
#define STEADY_PART 0.85
#define SAMPLES_PART_MIN 0.2
#define HITS_PART 0.5

/* Of the rest of a short run's budget, what learning leaves for steady watching. */
#define RESERVED_PART 0.5
#define RESERVED_PART_READING 0.8

/* On credit, samples may cost so many budgets. It is spent no faster than a rate can be changed. */
#define LEARNING_PARTS 8
#define SPENDING_NS (1.0 * NS_PER_S)

/* Waking with cold caches costs far more than the work of one iteration does. */
#define WAKE_EVERY_NS (150 * NS_PER_MS)
#define WAKE_URGENT_NS (10 * NS_PER_MS)

#define RECENT_NS (2.0 * NS_PER_S)
#define RATE_MIN_HZ 5.0
#define RATE_ENOUGH_HZ 20.0 /* to see a loop begin and end */

void budget_init(struct budget *budget, double share)
{
	*budget = (struct budget){ .share = share, .credit_ns = share * SHORT_RUN_NS };
}

void budget_sample(struct budget *budget, uint64_t weight_ns, bool with_stack)
{
	budget->new_job_ns += (double)weight_ns;
	budget->new_samples++;
	budget->new_samples_ns +=
		with_stack ? budget->costs.stack_sample_ns : budget->costs.sample_ns;
}

void budget_memory_sample(struct budget *budget)
{
	budget_sample(budget, 0, false);
	budget->new_memory_samples++;
}

void budget_earn(struct budget *budget, uint64_t cpu_ns)
{
	budget->new_job_ns += (double)cpu_ns;
}

void budget_hit(struct budget *budget, bool trapped)
{
	budget->new_hits_ns += trapped ? budget->costs.hit_ns : 0;
	budget->reading |= !trapped;
}

static void settle(struct budget *budget, const struct costs *costs)
{
	double own_ns = (double)less_by(costs->own_cpu_ns, budget->costs.own_cpu_ns);
	double spent_ns = budget->new_samples_ns + budget->new_hits_ns + own_ns;
	double limit_ns = budget->share * SAVINGS_NS, kept = exp(-budget->new_job_ns / RECENT_NS);
	double earning_ns =
		fmax(budget->job_ns + budget->new_job_ns - fmax(budget->job_ns, SHORT_RUN_NS), 0);

	budget->credit_ns += budget->share * earning_ns - spent_ns;
	budget->credit_ns = CLAMP(budget->credit_ns, -limit_ns, limit_ns);
	budget->job_ns += budget->new_job_ns;
	budget->spent_ns += spent_ns;

	budget->recent_job_ns = kept * budget->recent_job_ns + budget->new_job_ns;
	budget->recent_spent_ns = kept * budget->recent_spent_ns + spent_ns;
	budget->recent_own_ns = kept * budget->recent_own_ns + own_ns;
	budget->recent_hits_ns = kept * budget->recent_hits_ns + budget->new_hits_ns;
	budget->recent_samples = kept * budget->recent_samples + budget->new_samples;
	budget->recent_memory_samples =
		kept * budget->recent_memory_samples + budget->new_memory_samples;
	budget->new_memory_samples = 0;
	budget->new_job_ns = budget->new_samples = budget->new_samples_ns = budget->new_hits_ns = 0;
}

void budget_settle(struct budget *budget, const struct costs *costs)
{
	/* Attaching is paid for once, whatever the budget, and is reported on its own. */
	if (budget->attach_ns == 0)
		budget->attach_ns = MAX(costs->own_cpu_ns, 1);
	else
		settle(budget, costs);
	budget->costs = *costs;
}

/* The reserve lasts to the end of a short run. Then it builds up again: spending shows late. */
static double spare_ns(const struct budget *budget, double reserved)
{
	double span_ns = fmin(fabs(SHORT_RUN_NS - budget->job_ns), SHORT_RUN_NS);

	return budget->credit_ns - reserved * budget->share * span_ns;
}

static double reserved_part(const struct budget *budget)
{
	return budget->reading ? RESERVED_PART_READING : RESERVED_PART;
}

static double loan_ns(const struct budget *budget)
{
	return budget->share * fmax(SAVINGS_NS - fmax(budget->job_ns, SHORT_RUN_NS), 0);
}

/* What may be spent now. The credit has to last to the end of a short run, and a debt is repaid. */
static double steady_share(const struct budget *budget)
{
	double share = STEADY_PART * budget->share;

	if (budget->job_ns < SHORT_RUN_NS)
		return fmin(share, budget->credit_ns / (SHORT_RUN_NS - budget->job_ns + RECENT_NS));
	return share - fmax(-budget->credit_ns, 0) / SHORT_RUN_NS;
}

/*
 * Most of our own time goes into samples, and far more of it while they meet new code. The rest
 * would pass for ever dearer samples as the rate falls, so a few are always paid for.
 */
double budget_rate_hz(const struct budget *budget, const struct demand *demand)
{
	double taking_ns = demand->stacks ? budget->costs.stack_sample_ns : budget->costs.sample_ns;
	double own_ns = budget->recent_own_ns / (budget->recent_samples + 1);
	double extra = budget->recent_memory_samples /
	               (budget->recent_samples - budget->recent_memory_samples + 1);
	double sample_ns = taking_ns + own_ns + extra * (budget->costs.sample_ns + own_ns) + 1;
	double share = steady_share(budget) - budget->recent_hits_ns / (budget->recent_job_ns + 1);
	double least_hz = CLAMP(SAMPLES_PART_MIN * budget->share * NS_PER_S / (taking_ns + 1),
	                        RATE_MIN_HZ, RATE_ENOUGH_HZ);

	if (demand->urgency >= URGENCY_LEARNING) {
		double loan = demand->urgency == URGENCY_VITAL ? loan_ns(budget) : 0;

		share = fmin(share + fmax(spare_ns(budget, reserved_part(budget)) + loan, 0) /
		                             SPENDING_NS,
		             LEARNING_PARTS * budget->share);
	}
	return fmax(fmin(demand->rate_hz, fmax(share * NS_PER_S / sample_ns, least_hz)),
	            RATE_MIN_HZ);
}

struct marker_budget budget_for_markers(const struct budget *budget, bool urgent)
{
	return (struct marker_budget){
		.hit_ns = budget->costs.hit_ns,
		.share = budget->share * HITS_PART,
		.wake_every_ns = urgent ? WAKE_URGENT_NS : WAKE_EVERY_NS,
		.spent = spare_ns(budget, RESERVED_PART) < 0,
		.tight = spare_ns(budget, reserved_part(budget)) < 0,
		.drained = spare_ns(budget, reserved_part(budget) / 2) < 0,
		.in_debt = budget->credit_ns < 0,
	};
}

double budget_overhead(const struct budget *budget)
{
	return budget->job_ns > 0 && budget->spent_ns > 0 ? budget->spent_ns / budget->job_ns : NAN;
}

double budget_recent_overhead(const struct budget *budget)
{
	if (budget->recent_job_ns <= 0)
		return NAN;
	return budget->recent_spent_ns / budget->recent_job_ns;
}
