/* SPDX-License-Identifier: MIT */

/* The timeline of a simulated program. */

#include "state.h"

#define ADDRESS_SHARE 0.7
#define PERIOD_VARIATION 0.1

/* A call's own work, while it is being done. */
struct work {
	const struct sim_call *call;
	const struct site *site;
	uint64_t code;
	uint64_t start_cpu_ns;
	uint64_t end_cpu_ns;
};

static double rng_around_one(struct rng *rng, double spread)
{
	return 1 + spread * (2 * rng_uniform(rng) - 1);
}

void sim_plan_sample(struct sim *sim)
{
	if (sim->totals.rate_hz <= 0) {
		sim->sample_cpu_ns = UINT64_MAX;
		return;
	}
	sim->sample_period_ns = NS_PER_S / sim->totals.rate_hz *
	                        rng_around_one(&sim->sampler_rng, PERIOD_VARIATION);
	sim->sample_cpu_ns = sim->totals.cpu_ns + sim->sample_period_ns;
}

static void plan_pause(struct sim *sim)
{
	double wait_ns = -log(1 - rng_uniform(&sim->program_rng)) * sim->config.pause_every_ns;

	sim->pause_cpu_ns =
		sim->config.pause_every_ns ? sim->totals.cpu_ns + (uint64_t)wait_ns : UINT64_MAX;
}

static bool is_over(const struct sim *sim)
{
	return sim->config.limit_ns && sim->totals.now_ns - SIM_START_NS >= sim->config.limit_ns;
}

static void report(struct sim *sim, struct record record)
{
	record.time_ns = sim->totals.now_ns;
	record.pid = record.tid = SIM_PID;
	if (sim->observer->record)
		sim->observer->record(sim->observer->context, &record);
}

/* Whether the ring has room for a record now. As in the kernel, a loss is told once it is over. */
static bool ring_accepts(struct sim *sim)
{
	uint64_t every_ns = sim->config.loss_every_ns;

	if (every_ns &&
	    (sim->totals.now_ns - SIM_START_NS) % every_ns >= every_ns - sim->config.loss_ns) {
		sim->lost++;
		return false;
	}
	if (sim->lost)
		report(sim, (struct record){ .type = RECORD_GAP, .gap = { GAP_LOST, sim->lost } });
	sim->lost = 0;
	return true;
}

static uint64_t stack_pointer(const struct sim *sim)
{
	return SIM_DATA_START - sim->depth * FRAME_SIZE;
}

static void execute(struct sim *sim, uint64_t address)
{
	FOREACH(marker, sim->markers, MARKERS_MAX) {
		if (!address || marker->address != address || marker->hits == 0)
			continue;
		marker->hits--;
		sim->totals.hits++;
		report(sim, (struct record){
				    .type = RECORD_MARK,
				    .mark = { .marker = marker->id, .sp = stack_pointer(sim) } });
	}
}

static void tick_if_due(struct sim *sim)
{
	uint64_t now_ns = sim->totals.now_ns;

	if (now_ns >= sim->tick_ns) {
		uint64_t next_ns = sim->observer->tick(sim->observer->context, now_ns);

		sim->tick_ns = MAX(next_ns, now_ns + NS_PER_US);
	}
}

static void leave_core(struct sim *sim, struct record_wait wait)
{
	uint64_t end_ns = sim->totals.now_ns + wait.blocked_ns + wait.runqueue_ns;

	while (sim->totals.now_ns < end_ns) {
		sim->totals.now_ns = MIN(end_ns, sim->tick_ns);
		tick_if_due(sim);
	}
	report(sim, (struct record){ .type = RECORD_WAIT, .wait = wait });
}

static void add_accesses(struct sim *sim, const struct work *work, struct sample *sample)
{
	double progress = (double)(sim->totals.cpu_ns - work->start_cpu_ns) /
	                  (double)(work->end_cpu_ns - work->start_cpu_ns + 1);

	for (size_t i = 0; i < SIM_ARRAYS_MAX && work->call->arrays[i].size; i++) {
		const struct sim_array *array = &work->call->arrays[i];
		uint64_t place =
			array->places ? work->site->calls % array->places : work->site->calls;
		uint64_t base = SIM_DATA_START + array->offset + place * array->stride;
		double share = array->random ? rng_uniform(&sim->sampler_rng) : progress;

		sample->accesses[sample->n_accesses++] = (struct access){
			.address = base + ((uint64_t)(share * array->size) & ~UINT64_C(7)),
			.base = base,
			.site = hash_pair(work->code, i),
			.size = 8,
			.read = !array->write,
			.write = array->write,
		};
	}
}

static void take_sample(struct sim *sim, const struct work *work)
{
	uint64_t first = work->call->tight ? SITE_TIGHT : SITE_WORK;
	uint64_t end = work->call->tight ? SITE_LINE : SITE_SIZE;
	uint64_t ip = work->code + first + rng_below(&sim->sampler_rng, end - first);
	struct stack stack = { .depth = sim->depth, .complete = true };
	bool stacks = sim->stacks;
	struct sample sample = {
		.time_ns = sim->totals.now_ns,
		.ip = ip,
		.code = ip,
		.function = work->site->function,
		.tid = SIM_PID,
		.weight_ns = sim->sample_period_ns,
		.kernel = work->call->kernel,
		.spinning = work->site->function->role == FUNCTION_SPIN,
	};

	sim_plan_sample(sim);
	sim->totals.samples++;
	sim->totals.stack_samples += stacks;
	if (!ring_accepts(sim))
		return;

	if (!sim->config.no_addresses && rng_uniform(&sim->sampler_rng) < ADDRESS_SHARE)
		add_accesses(sim, work, &sample);
	sim->frames[sim->depth - 1].ip = ip;
	for (size_t i = 0; i < sim->depth; i++)
		stack.frames[i] = sim->frames[sim->depth - 1 - i];

	report(sim, (struct record){
			    .type = RECORD_SAMPLE,
			    .sample = { .ip = ip,
	                                .period_ns = sample.weight_ns,
	                                .kernel = sample.kernel },
		    });
	if (sim->observer->sample)
		sim->observer->sample(sim->observer->context, &sample, stacks ? &stack : NULL);
}

static void do_work(struct sim *sim, const struct sim_call *call, const struct site *site,
                    double scale)
{
	struct sim_totals *totals = &sim->totals;
	double noise = exp(sim->config.jitter * rng_normal(&sim->program_rng));
	uint64_t start_ns = totals->now_ns;
	struct work work = {
		.call = call,
		.site = site,
		.code = *call->name ? site->function->start : site->address,
		.start_cpu_ns = totals->cpu_ns,
		.end_cpu_ns = totals->cpu_ns + (uint64_t)(call->work_ns * scale * noise),
	};

	FOREACH(marker, sim->markers, MARKERS_MAX)
		if (call->tight && marker->hits > 0 && marker->address - work.code < SITE_LINE)
			totals->slowed_ns += work.end_cpu_ns - work.start_cpu_ns;

	while (totals->cpu_ns < work.end_cpu_ns && !is_over(sim)) {
		uint64_t until_ns =
			MIN(work.end_cpu_ns, MIN(sim->sample_cpu_ns, sim->pause_cpu_ns));
		uint64_t span_ns = MIN(until_ns - totals->cpu_ns, sim->tick_ns - totals->now_ns);

		totals->cpu_ns += span_ns;
		totals->now_ns += span_ns;
		if (totals->cpu_ns == sim->sample_cpu_ns)
			take_sample(sim, &work);
		tick_if_due(sim);
		if (totals->cpu_ns == sim->pause_cpu_ns) {
			plan_pause(sim);
			leave_core(sim,
			           (struct record_wait){ .runqueue_ns = sim->config.pause_ns });
		}
	}
	if (sim->observer->worked)
		sim->observer->worked(sim->observer->context, call, start_ns, totals->now_ns);
}

static void visit(struct sim *sim, const struct sim_call *call, double scale);

static void run_body(struct sim *sim, const struct sim_call *call, const struct site *site,
                     double scale)
{
	size_t n_calls = 0;

	if (call->work_ns)
		do_work(sim, call, site, scale);
	if (call->sleep_ns && !is_over(sim))
		leave_core(sim, (struct record_wait){ .blocked_ns = call->sleep_ns * scale });

	while (call->calls && call->calls[n_calls].name)
		n_calls++;
	if (call->pick && n_calls > 0)
		visit(sim, &call->calls[rng_below(&sim->program_rng, n_calls)], scale);
	else if (call->in_turn && n_calls > 0)
		visit(sim, &call->calls[site->calls % n_calls], scale);
	else
		for (size_t i = 0; i < n_calls; i++)
			visit(sim, &call->calls[i], scale);
}

static void call_once(struct sim *sim, const struct sim_call *call, struct site *site, double scale)
{
	scale *= rng_around_one(&sim->program_rng, call->spread) * (1 + call->drift * site->calls);
	if (call->step) {
		sim->totals.steps++;
		if (sim->observer->step)
			sim->observer->step(sim->observer->context, call, sim->totals.now_ns);
	}

	site->rounds++;
	execute(sim, site->address);
	if (*call->name) {
		if (sim->depth > 0)
			sim->frames[sim->depth - 1].ip = site->address + SITE_RETURN;
		sim->frames[sim->depth++].function = site->function;
		sim->frames[sim->depth - 1].sp = stack_pointer(sim);
		execute(sim, site->function->start);
	}
	run_body(sim, call, site, scale);
	if (*call->name) {
		sim->depth--;
		execute(sim, site->address + SITE_RETURN);
	}
	execute(sim, site->tail);
	site->calls++;
}

static void visit(struct sim *sim, const struct sim_call *call, double scale)
{
	struct site *site = map_find(&sim->sites, (uintptr_t)call);

	if (++site->visits % MAX(call->every, 1) != 0 || site->visits <= call->after ||
	    (call->until && site->visits > call->until))
		return;
	if (call->chance > 0 && rng_uniform(&sim->program_rng) >= call->chance)
		return;

	for (unsigned i = 0; i < MAX(call->repeat, 1) && !is_over(sim); i++)
		call_once(sim, call, site, scale);
}

void sim_run(struct sim *sim, const struct sim_observer *observer)
{
	sim->observer = observer;
	sim->tick_ns = observer->tick ? sim->totals.now_ns : UINT64_MAX;
	plan_pause(sim);
	visit(sim, sim->program, sim->config.time_scale > 0 ? sim->config.time_scale : 1);
}
