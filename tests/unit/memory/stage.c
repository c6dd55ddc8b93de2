/* SPDX-License-Identifier: MIT */
#include "stage.h"
#include "util/array.h"
#include "util/rng.h"
#include <check.h>

#define LEADER 100
#define START_NS (10 * NS_PER_S)
#define DENSE_NS (3 * NS_PER_S)
#define JITTER 0.05
#define FUNCTION_BYTES 4096
#define BLOCK_BYTES 256
#define BLOCKS (FUNCTION_BYTES / BLOCK_BYTES)

#define FUNCTION(n)                                                                       \
	{                                                                                 \
		.code = (n) + 1, .start = ((n) + 1) * FUNCTION_BYTES,                     \
		.end = ((n) + 2) * FUNCTION_BYTES, .name = "f" #n, .library = "/bin/app", \
		.named = true                                                             \
	}

static const struct function functions[STAGE_KERNELS] = {
	FUNCTION(0), FUNCTION(1), FUNCTION(2), FUNCTION(3),
	FUNCTION(4), FUNCTION(5), FUNCTION(6), FUNCTION(7),
};

struct run {
	struct stage_kernel kernel;
	uint64_t start_ns;
	uint64_t end_ns;
};

struct stage {
	struct stage_config config;
	struct stage_result *result;
	struct rng rng;
	uint64_t *tops_ns; /* of each true step, and the end of the last */
	struct run *runs;
	size_t n_runs;
	struct sample *samples;
	size_t n_samples;
	size_t samples_capacity;
	uint64_t half_ns;

	struct event_phase last_event;
	size_t first_run; /* that the next phase event may overlap */
	double events;
	double (*overlap_ns)[STAGE_KERNELS * BLOCKS]; /* by phase */
	double hit_bytes, predicted_bytes, true_bytes, judged;
};

static bool area_at(struct image *image, uint64_t address, struct area *ret)
{
	*ret = (struct area){ STAGE_DATA, STAGE_DATA + 16384 * GIB, REGION_BACKING_ANONYMOUS };
	return address >= ret->start && address < ret->end;
}

static uint64_t address_of(double mib)
{
	return STAGE_DATA + (uint64_t)(mib * MIB);
}

static unsigned code_of(const struct stage_kernel *kernel)
{
	return kernel->function * BLOCKS + kernel->block;
}

static void lay_out_runs(struct stage *stage)
{
	uint64_t now_ns = START_NS;

	for (unsigned i = 0; i < stage->config.steps; i++) {
		struct stage_step step = stage->config.script(i);

		stage->tops_ns[i] = now_ns;
		FOREACH(kernel, step.kernels, STAGE_KERNELS) {
			uint64_t ns =
				kernel->ms * NS_PER_MS * exp(JITTER * rng_normal(&stage->rng));

			if (ns > 0)
				stage->runs[stage->n_runs++] =
					(struct run){ *kernel, now_ns, now_ns + ns };
			now_ns += ns;
		}
	}
	stage->tops_ns[stage->config.steps] = now_ns;
	stage->half_ns = stage->tops_ns[stage->config.steps / 2];
}

static void add_accesses(struct stage *stage, struct sample *sample, const struct run *run)
{
	double progress = (double)(sample->time_ns - run->start_ns) / (run->end_ns - run->start_ns);

	for (unsigned i = 0; i < STAGE_ARRAYS; i++) {
		const struct stage_array *array = &run->kernel.arrays[i];
		double mib =
			array->start_mib +
			array->size_mib * (array->pattern ? rng_uniform(&stage->rng) : progress);

		if (array->size_mib == 0 || rng_uniform(&stage->rng) > 0.7)
			continue;
		sample->accesses[sample->n_accesses++] = (struct access){
			.address =
				address_of(array->ring_mib > 0 ? fmod(mib, array->ring_mib) : mib),
			.site = code_of(&run->kernel) * STAGE_ARRAYS + i,
			.read = !array->write,
			.write = array->write,
			.stride = array->pattern == REGION_PATTERN_STRIDED ? ACCESS_STRIDE_WIDE : 0,
			.precise = stage->config.precise,
			.latency_cycles = stage->config.precise ? (array->pattern ? 300 : 20) : 0,
			.level = !stage->config.precise ? 0
			         : array->pattern       ? MEMORY_LEVEL_RAM
			                                : MEMORY_LEVEL_L2,
		};
	}
}

static void add_sample(struct stage *stage, const struct run *run, uint64_t time_ns,
                       double period_ns)
{
	const struct stage_kernel *kernel = &run->kernel;
	bool called = kernel->callee && rng_below(&stage->rng, 3) == 0;
	struct sample sample = {
		.time_ns = time_ns,
		.function = &functions[called ? kernel->callee : kernel->function],
		.tid = LEADER + rng_below(&stage->rng, stage->config.threads),
		.weight_ns = period_ns,
		.kernel = rng_uniform(&stage->rng) < kernel->kernel_share,
		.spinning = kernel->spinning,
		.mix = kernel->mix,
	};

	sample.ip = sample.function->start + kernel->block * BLOCK_BYTES +
	            rng_below(&stage->rng, 8) * 4;
	sample.code = stage->config.branches ? 0 : sample.ip;
	while (stage->config.branches && sample.n_branches < SAMPLE_BRANCHES_MAX)
		sample.branches[sample.n_branches++] =
			hash_pair(code_of(kernel), rng_below(&stage->rng, 4));

	if (ARRAY_RESERVE(stage->samples, stage->samples_capacity, stage->n_samples + 2) < 0)
		abort();
	if (stage->config.precise) {
		stage->samples[stage->n_samples++] = sample;
		sample.memory_only = true;
		sample.weight_ns = 0;
	}
	add_accesses(stage, &sample, run);
	stage->samples[stage->n_samples++] = sample;
}

static void take_samples(struct stage *stage)
{
	uint64_t time_ns = START_NS;

	FOREACH(run, stage->runs, stage->n_runs)
		while (time_ns < run->end_ns) {
			double period_ns =
				1e9 /
				(time_ns < START_NS + DENSE_NS ? 2000 : stage->config.rate_hz);

			if (!run->kernel.asleep)
				add_sample(stage, run, time_ns, period_ns);
			time_ns += period_ns * (0.9 + 0.2 * rng_uniform(&stage->rng)) /
			           stage->config.threads;
		}
}

static void on_event(void *context, struct event *event)
{
	struct stage *stage = context;
	const struct event_phase *phase = &event->phase;

	if (phase->start_ns < stage->last_event.end_ns || phase->end_ns <= phase->start_ns ||
	    phase->phase == 0 || phase->phase >= STAGE_PHASES || !*phase->label)
		ck_abort_msg("bad phase event at %ju", (uintmax_t)phase->start_ns);
	if (phase->start_ns >= stage->half_ns) {
		stage->events++;
		stage->result->next_phase_hits += stage->last_event.next == phase->phase;
	}
	stage->last_event = *phase;

	while (stage->first_run < stage->n_runs &&
	       stage->runs[stage->first_run].end_ns <= MAX(phase->start_ns, stage->half_ns))
		stage->first_run++;
	FOREACH(run, stage->runs + stage->first_run, stage->n_runs - stage->first_run) {
		if (run->start_ns >= phase->end_ns)
			break;
		stage->overlap_ns[phase->phase][code_of(&run->kernel)] +=
			MIN(run->end_ns, phase->end_ns) - MAX(run->start_ns, phase->start_ns);
	}
}

/* Pairs phases and kernels greedily, by their overlap. */
static double find_agreement(struct stage *stage)
{
	double agreed_ns = 0;

	for (;;) {
		size_t phase = 0, code = 0;

		for (size_t i = 0; i < STAGE_PHASES; i++)
			for (size_t j = 0; j < STAGE_KERNELS * BLOCKS; j++)
				if (stage->overlap_ns[i][j] > stage->overlap_ns[phase][code]) {
					phase = i;
					code = j;
				}
		if (phase == 0)
			return agreed_ns / (stage->last_event.end_ns - stage->half_ns);
		agreed_ns += stage->overlap_ns[phase][code];
		memset(stage->overlap_ns[phase], 0, sizeof(*stage->overlap_ns));
		for (size_t i = 0; i < STAGE_PHASES; i++)
			stage->overlap_ns[i][code] = 0;
	}
}

static void judge_range(struct stage *stage, double start_mib, double end_mib)
{
	const struct event_prediction *prediction = &stage->result->prediction;
	uint64_t start = address_of(start_mib), end = address_of(end_mib), hit = 0;

	FOREACH(region, prediction->regions, prediction->n_regions)
		hit += less_by(MIN(end, region->end), MAX(start, region->start));
	stage->hit_bytes += MIN(hit, less_by(end, start));
	stage->true_bytes += less_by(end, start);
}

static void judge_prediction(struct stage *stage, const struct step *step)
{
	const struct event_prediction *prediction = &stage->result->prediction;

	FOREACH(region, prediction->regions, prediction->n_regions)
		stage->predicted_bytes += region->end - region->start;
	FOREACH(run, stage->runs, stage->n_runs) {
		if ((run->start_ns + run->end_ns) / 2 - step->start_ns >=
		    step->end_ns - step->start_ns)
			continue;
		FOREACH(array, run->kernel.arrays, STAGE_ARRAYS) {
			double ring_mib = array->ring_mib > 0 ? array->ring_mib : INFINITY;
			double start_mib = fmod(array->start_mib, ring_mib);

			judge_range(stage, start_mib, fmin(start_mib + array->size_mib, ring_mib));
			judge_range(stage, 0, fmax(start_mib + array->size_mib - ring_mib, 0));
		}
	}
	stage->result->duration_error += fabs((double)prediction->duration_ns * step->count /
	                                              (step->end_ns - step->start_ns) -
	                                      1);
	stage->judged++;
}

static void give_step(struct stage *stage, const struct step *step)
{
	struct stage_result *result = stage->result;
	struct event_phase_time times[PHASES_MAX];
	uint64_t expected[PHASES_MAX], regions = result->ids.region, total_ns = 0;
	size_t n_expected = phases_expect(result->phases, step->index, expected), n_times,
	       n_common = 0;

	if (stage->config.no_loop || stage->config.windows_first)
		phases_window(result->phases, LEADER, step->samples, step->n_samples);
	if (stage->config.no_loop)
		return;

	n_times = phases_step(result->phases, step, times);
	FOREACH(time, times, n_times) {
		total_ns += time->duration_ns;
		FOREACH(id, expected, n_expected)
			n_common += *id == time->phase;
	}
	if (n_times > 0 && step->end_ns - step->start_ns - total_ns > PHASES_MAX)
		ck_abort_msg("phases take %ju ns of step %ju", (uintmax_t)total_ns,
		             (uintmax_t)step->index);
	if (step->start_ns >= stage->half_ns) {
		judge_prediction(stage, step);
		result->phase_list_hits += n_common == n_times && n_common == n_expected;
	}

	memory_step(result->memory, step);
	result->prediction = (struct event_prediction){ .index = step->index + step->count,
		                                        .valid_for = step->count };
	memory_predict(result->memory, &result->prediction);
	if (result->ids.region > regions)
		result->last_new_region = step->index;
}

static uint64_t boundary_ns(const struct stage *stage, unsigned i)
{
	bool moved = stage->config.move_at && i >= stage->config.move_at;

	return stage->tops_ns[i] + (uint64_t)((moved ? 0 : stage->config.boundary) *
	                                      (stage->tops_ns[i + 1] - stage->tops_ns[i]));
}

static uint64_t time_asleep_ns(const struct stage *stage, const struct step *step)
{
	uint64_t total_ns = 0;

	FOREACH(run, stage->runs, stage->n_runs)
		if (run->kernel.asleep)
			total_ns += less_by(MIN(run->end_ns, step->end_ns),
			                    MAX(run->start_ns, step->start_ns));
	return total_ns;
}

static void give_steps(struct stage *stage)
{
	const struct stage_config *config = &stage->config;
	struct stage_result *result = stage->result;
	struct step step = { .count = config->batch,
		             .end_ns = boundary_ns(stage, 0),
		             .leader = LEADER };
	struct event_usage usage = { 0 };
	size_t next = 0;

	step.usage = &usage;
	for (unsigned i = config->batch; i < config->steps; i += config->batch) {
		if (i == config->miscount_at)
			continue;
		step.loop = config->move_at && i > config->move_at ? 2 : 1;
		step.start_ns = step.end_ns;
		step.end_ns = boundary_ns(stage, i);
		while (next < stage->n_samples && stage->samples[next].time_ns < step.start_ns)
			next++;
		step.samples = stage->samples + next;
		for (step.n_samples = 0;
		     next < stage->n_samples && stage->samples[next].time_ns < step.end_ns; next++)
			step.n_samples++;

		usage.blocked_ns = time_asleep_ns(stage, &step);
		give_step(stage, &step);
		step.index += step.count;
		if (step.start_ns >= stage->half_ns)
			result->surprise =
				fmax(result->surprise, fmax(phases_surprise(result->phases),
			                                    memory_surprise(result->memory)));
	}
}

void stage_play(const struct stage_config *config, struct stage_result *ret)
{
	static struct image image = { .area_at = area_at };
	struct stage stage = { .config = *config, .result = ret, .rng = { config->seed } };

	stage.config.steps = config->steps ?: 300;
	stage.config.rate_hz = config->rate_hz ?: 150;
	stage.config.threads = config->threads ?: 1;
	stage.config.batch = config->batch ?: 1;
	stage.tops_ns = calloc(stage.config.steps + 1, sizeof(*stage.tops_ns));
	stage.runs = calloc(stage.config.steps, STAGE_KERNELS * sizeof(*stage.runs));
	stage.overlap_ns = calloc(STAGE_PHASES, sizeof(*stage.overlap_ns));
	*ret = (struct stage_result){ 0 };
	ret->phases = phases_new(&ret->ids, &(struct event_sink){ on_event, &stage });
	ret->memory = memory_new(&ret->ids, &image, NULL);
	if (!stage.tops_ns || !stage.runs || !stage.overlap_ns || !ret->phases || !ret->memory)
		abort();

	lay_out_runs(&stage);
	take_samples(&stage);
	give_steps(&stage);
	phases_flush(ret->phases);

	ret->precision = stage.hit_bytes / stage.predicted_bytes;
	ret->recall = stage.hit_bytes / stage.true_bytes;
	ret->agreement = find_agreement(&stage);
	ret->next_phase_hits /= stage.events;
	ret->duration_error /= stage.judged;
	ret->phase_list_hits /= stage.judged;
	ret->event_hz = stage.events * 1e9 / (stage.last_event.end_ns - stage.half_ns);
	ret->n_profile = phases_profile(ret->phases, ret->profile, PHASES_MAX);
	ret->score = memory_score(ret->memory);

	free(stage.tops_ns);
	free(stage.runs);
	free(stage.overlap_ns);
	free(stage.samples);
}

void stage_result_done(struct stage_result *result)
{
	phases_free(result->phases);
	memory_free(result->memory);
}

const struct event_region *stage_region_at(const struct stage_result *result, double mib)
{
	FOREACH(region, result->prediction.regions, result->prediction.n_regions)
		if (address_of(mib) >= region->start && address_of(mib) < region->end)
			return region;
	ck_abort_msg("no region at %g MiB", mib);
	abort();
}

const struct event_phase_profile *stage_phase(const struct stage_result *result, const char *label)
{
	FOREACH(phase, result->profile, result->n_profile)
		if (streq(phase->label, label))
			return phase;
	ck_abort_msg("no phase %s", label);
	abort();
}

/* clang-format off */
struct stage_step stage_solver(uint64_t index)
{
	return (struct stage_step){ {
		{ 0, .ms = 10, .arrays = { { 0, 16, .write = true }, { 24, 16 }, { 48, 16 } } },
		{ 1, .ms = 16, .arrays = { { 72 + index % 2 * 36, 28, .write = true } } },
		{ 2, .ms = 8, .arrays = { { 144, 16, REGION_PATTERN_RANDOM } } },
		{ 3, .ms = 18, .arrays = { { 168 + index % 11 * 40, 40 } } },
	} };
}

struct stage_step stage_dynamics(uint64_t index)
{
	return (struct stage_step){ {
		{ 0, .ms = 3, .arrays = { { 0, 1, .write = true } } },
		{ 1, .ms = index % 20 == 0 ? 60 : 0, .arrays = { { 32 , index % 20 == 0 ? 8 : 0 } } },
		{ 2, .ms = 20, .arrays = { { 16, 6 } } },
		{ 3, .ms = 3, .arrays = { { 4, 1, .write = true } } },
	} };
}
/* clang-format on */
