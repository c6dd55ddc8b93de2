/* SPDX-License-Identifier: MIT */
#include "hardware/experiment.h"
#include "arch/decode.h"
#include "kernel/attr.h"
#include "kernel/ring.h"
#include "source/perf/decoder.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/rng.h"
#include <errno.h>
#include <sys/ioctl.h>

/* Fifty samples at a plan's first rate, and few enough for one ring with full branch stacks. */
#define DURATION_NS (50 * NS_PER_MS)
#define RING_SIZE (128 * KIB)

/* Beyond any L2 cache, so that loads are slow enough for PEBS. */
#define ARRAY_WORDS (2 * MIB)
#define UPDATES_AT_ONCE 16384

struct experiment {
	uint64_t *array;
	struct perf_decoder *decoder;
	int fds[PMU_GROUPS_MAX][PMU_GROUP_EVENTS_MAX];
	struct ring ring;
	uint8_t scratch[RING_RECORD_MAX];
};

/* The linker marks both ends of a section, which bounds the code that may be decoded. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const uint8_t __start_known_loop[], __stop_known_loop[];
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

__attribute__((noinline, section("known_loop"), no_sanitize("address", "undefined"))) static void
update_at_random(uint64_t *array, uint64_t state)
{
	for (int i = 0; i < UPDATES_AT_ONCE; i++) {
		state = state * UINT64_C(6364136223846793005) + 1;
		array[(state >> 32) % ARRAY_WORDS] += state;
	}
}

static void experiment_free(struct experiment *experiment)
{
	ring_unmap(&experiment->ring);
	for (size_t group = 0; group < PMU_GROUPS_MAX; group++)
		FOREACH(fd, experiment->fds[group], PMU_GROUP_EVENTS_MAX)
			closep(fd);
	perf_decoder_free(experiment->decoder);
	free(experiment->array);
	free(experiment);
}
DEFINE_CLEANUP(struct experiment *, experiment_free);

/* The first group's sampler owns the ring, and the others write into it. */
static int open_group(struct experiment *experiment, const struct pmu_plan *plan, size_t index)
{
	const struct pmu_group *group = &plan->groups[index];
	int *fds = experiment->fds[index];
	uint64_t id;
	int r;

	for (size_t i = 0; i < group->n_events; i++) {
		struct perf_event_attr attr = group->events[i];

		attr.disabled = i == 0;
		fds[i] = attr_open(&attr, 0, i == 0 ? -1 : fds[0]);
		if (fds[i] < 0)
			return fds[i];
	}
	if (ioctl(fds[group->sampler], PERF_EVENT_IOC_ID, &id) < 0)
		return -errno;
	r = perf_decoder_add(experiment->decoder, &group->events[group->sampler], &group->meaning);
	if (r >= 0)
		r = perf_decoder_bind(experiment->decoder, id, r, 0);
	if (r < 0)
		return r;

	if (index == 0)
		r = ring_map(&experiment->ring, fds[group->sampler], RING_SIZE);
	else if (ioctl(fds[group->sampler], PERF_EVENT_IOC_SET_OUTPUT,
	               experiment->fds[0][plan->groups[0].sampler]) < 0)
		r = -errno;
	if (r == 0 && ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) < 0)
		r = -errno;
	return r;
}

static bool in_array(const struct experiment *experiment, uint64_t address)
{
	return address - (uintptr_t)experiment->array < ARRAY_WORDS * sizeof(uint64_t);
}

static bool decodes_to_array(const struct experiment *experiment,
                             const struct record_sample *record)
{
	uintptr_t start = (uintptr_t)__start_known_loop;
	struct code code = { __start_known_loop, (uintptr_t)__stop_known_loop - start };
	struct sample sample = { .ip = record->ip, .code = record->ip, .kernel = record->kernel };
	struct plan plan;

	if (!record->registers || record->ip - start >= code.size)
		return false;
	decode_plan(code, record->ip - start, &plan);
	plan_run(&plan, record->registers, &sample);
	FOREACH(access, sample.accesses, sample.n_accesses)
		if (in_array(experiment, access->address))
			return true;
	return false;
}

static void observe(struct experiment *experiment, struct observation *observation)
{
	struct perf_decoded decoded;
	const struct record_sample *sample = &decoded.record.sample;
	const void *bytes;

	while ((bytes = ring_next(&experiment->ring, experiment->scratch))) {
		if (perf_decode(experiment->decoder, bytes, &decoded) < 0 ||
		    decoded.kind != PERF_KIND_RECORD || decoded.record.type != RECORD_SAMPLE)
			continue;
		observation->code_samples += !sample->memory_only && sample->ip != 0;
		observation->branches += sample->n_branches;
		observation->precise_addresses += in_array(experiment, sample->address);
		observation->decoded_samples += decodes_to_array(experiment, sample);
		for (size_t i = 0; i < sample->n_counters; i++)
			observation->counts[i] += sample->counters[i];
	}
}

int experiment_run(const struct pmu_plan *plan, struct observation *ret)
{
	CLEANUP(experiment_freep) struct experiment *experiment = calloc(1, sizeof(*experiment));
	struct rng rng = { 0 };
	uint64_t end_ns;
	int r;

	if (!experiment)
		return -ENOMEM;
	memset(experiment->fds, -1, sizeof(experiment->fds));
	experiment->array = malloc(ARRAY_WORDS * sizeof(uint64_t));
	if (!experiment->array)
		return -ENOMEM;
	memset(experiment->array, 1, ARRAY_WORDS * sizeof(uint64_t));
	r = perf_decoder_new(PERF_ARCH_NATIVE, &experiment->decoder);
	for (size_t i = 0; i < plan->n_groups && r == 0; i++)
		r = open_group(experiment, plan, i);
	if (r < 0)
		return r;

	*ret = (struct observation){ 0 };
	end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + DURATION_NS;
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
		update_at_random(experiment->array, rng_next(&rng));
		observe(experiment, ret);
	}
	return 0;
}
