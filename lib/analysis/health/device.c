/* SPDX-License-Identifier: MIT */

/*
 * A thread waits for its device by spinning or by sleeping within the device's runtime. Accounting
 * says how long a step spun and slept; stacks say which share of each was the device's. For
 * spinning those are the samples. For sleep, BPF gives each wait's stack pointer, and one stack for
 * each such place. Without that they are looks, which come at any moment alike, but seldom.
 */

#include "analysis/health/device.h"
#include "analysis/health/places.h"
#include "model/device.h"
#include "util/clock.h"
#include <math.h>

/* What is kept of the evidence so far, at each new piece. */
#define SPINS_KEPT 0.99
#define SLEEPS_KEPT 0.97

/* Waits in known places stand for all, if they are this much of them. */
#define KNOWN_SHARE_MIN 0.5

#define PLACES_KNOWN_MAX 256
#define WAITS_KEPT 128
#define SITES_MAX 4
#define THREADS_MAX 4096

/* With less, a driver does not report the work, as amdgpu does not that of ROCm. */
#define BUSY_MIN 0.005

#define NEWS_MIN_NS (2 * NS_PER_S)
#define NEWS_MAX_NS (60 * NS_PER_S)

struct share {
	double part;
	double all;
};

/* A place in the program that waits. */
struct site {
	uint64_t ip;
	uint64_t sp;
	uint64_t entry;
	double weight; /* 0 if not seen since the loop began, as a wait for the compiler is not */
	struct places places;
};

struct device {
	struct image *image;
	struct share spins;
	struct share looks;
	struct map places;   /* a sleep's stack pointer -> whether it is for the device */
	struct share known;  /* the waits in those, in nanoseconds */
	struct share sleeps; /* and of these, the device's */
	struct wait {
		uint64_t end_ns;
		uint64_t blocked_ns;
		bool for_device;
	} waits[WAITS_KEPT];
	size_t n_waits;
	struct site sites[SITES_MAX];

	struct map threads; /* the runtime's own -> whether it has run a kernel */
	size_t n_working;

	uint64_t loop;
	uint64_t steps_ns;
	uint64_t kernels_ns;
	uint64_t told_ns;
	struct record_device reading;
	enum device_source source;
	struct share busy; /* over the readings */
};

bool device_is_used(const struct frame *frames, size_t depth)
{
	FOREACH(frame, frames, depth)
		if (function_is_of_device(frame->function))
			return true;
	return false;
}

struct device *device_new(struct image *image)
{
	struct device *device = calloc(1, sizeof(*device));

	if (device) {
		device->image = image;
		device->threads = device->places = MAP_OF(bool);
	}
	return device;
}

void device_free(struct device *device)
{
	if (!device)
		return;

	map_done(&device->threads);
	map_done(&device->places);
	free(device);
}

static void share_add(struct share *share, double kept, double weight, bool holds)
{
	*share = (struct share){ kept * share->part + holds * weight, kept * share->all + weight };
}

static double share_of(struct share share)
{
	return share.all > 0 ? share.part / share.all : 0;
}

/* By the innermost frame that is not of the runtime or below it, and its interpreted caller. */
static uint64_t site_of(const struct sighting *wait, const struct function *entry)
{
	const struct frame *frame = wait->frames, *end = frame + wait->depth;

	while (frame + 1 < end && frame->function != entry)
		frame++;
	for (const struct frame *caller = frame; caller < end; caller++)
		if (caller->function->interpreted)
			return caller->ip;
	return frame + 1 < end ? frame[1].ip : frame->ip;
}

/* Those sleep only when the queue is full, so that their calls are no count of waits. */
static bool is_launch(const struct function *entry)
{
	return strstr(entry->name, "Launch") || strstr(entry->name, "NDRange");
}

/* A new site takes the place of the lightest, and its weight. */
static void count_site(struct device *device, const struct sighting *wait,
                       const struct function *entry)
{
	uint64_t ip = site_of(wait, entry);
	struct site *site = device->sites;

	FOREACH(other, device->sites, SITES_MAX)
		if (site->ip != ip && (other->ip == ip || other->weight < site->weight))
			site = other;
	if (site->ip != ip) {
		site->ip = ip;
		site->entry = is_launch(entry) ? 0 : entry->start;
		places_describe(&site->places, wait, device->image);
	}
	site->sp = wait->frames->sp;
	site->weight++;
}

static void count_stack(struct device *device, const struct stack *stack,
                        const struct function *entry)
{
	struct frame frames[STACK_FRAMES_MAX];

	for (size_t i = 0; i < stack->depth; i++) {
		frames[i] = stack->frames[i];
		frames[i].ip -= i > 0 && !frames[i].function->interpreted;
	}
	count_site(device,
	           &(struct sighting){
			   .frames = frames, .depth = stack->depth, .complete = stack->complete },
	           entry);
}

static void learn_place(struct device *device, uint64_t sp, bool for_device)
{
	bool *known;

	if (device->places.count == PLACES_KNOWN_MAX)
		map_clear(&device->places);
	known = sp ? map_ensure(&device->places, sp) : NULL;
	if (known)
		*known = for_device;
}

void device_sample(struct device *device, const struct sample *sample, const struct stack *stack,
                   pid_t leader)
{
	struct device_call call;

	if (!device || !stack)
		return;

	call = device_call_of(stack->frames, stack->depth, stack->complete);
	if (call.own_thread && device->threads.count < THREADS_MAX)
		map_ensure(&device->threads, sample->tid);
	if (sample->asleep && stack->depth > 1)
		learn_place(device, stack->frames->sp, call.entry);
	if (sample->tid != leader)
		return;

	if (sample->spinning && !sample->asleep)
		share_add(&device->spins, SPINS_KEPT, 1, sample->for_device);
	if (call.entry && (sample->asleep || sample->for_device))
		count_stack(device, stack, call.entry);
}

static void take_wait(struct device *device, const struct record *record)
{
	const bool *for_device = map_find(&device->places, record->wait.sp);
	uint64_t blocked_ns = record->wait.blocked_ns;

	share_add(&device->known, SLEEPS_KEPT, (double)blocked_ns, for_device);
	if (!for_device)
		return;

	FOREACH(site, device->sites, SITES_MAX)
		if (site->sp == record->wait.sp)
			site->weight = fmax(site->weight, 1);
	share_add(&device->sleeps, SLEEPS_KEPT, (double)blocked_ns, *for_device);
	device->waits[device->n_waits++ % WAITS_KEPT] =
		(struct wait){ record->time_ns, blocked_ns, *for_device };
}

void device_record(struct device *device, const struct record *record, pid_t leader)
{
	if (device && record->type == RECORD_WAIT && record->tid == leader &&
	    record->wait.blocked_ns > 0)
		take_wait(device, record);
	if (!device || record->type != RECORD_DEVICE)
		return;

	device->reading = record->device;
	device->source = record->device.source ?: device->source;
	if (device->loop) {
		device->busy.part += (double)MIN(record->device.busy_ns, record->device.span_ns);
		device->busy.all += (double)record->device.span_ns;
	}
}

void device_look(struct device *device, const struct sighting *leader)
{
	struct device_call call;

	if (!device || leader->thread.state != THREAD_BLOCKED || leader->depth < 2)
		return;

	call = device_call_of(leader->frames, leader->depth, leader->complete);
	learn_place(device, leader->frames->sp, call.entry);
	share_add(&device->looks, SLEEPS_KEPT, 1, call.entry);
	if (call.entry)
		count_site(device, leader, call.entry);
}

/* By the step's own waits, where those account for most of its sleep. */
static double blocked_share(const struct device *device, const struct step *step, double blocked_ns)
{
	struct share own = { 0 };

	if (share_of(device->known) < KNOWN_SHARE_MIN)
		return share_of(device->looks);

	FOREACH(wait, device->waits, MIN(device->n_waits, WAITS_KEPT))
		if (wait->end_ns > step->start_ns && wait->end_ns <= step->end_ns)
			share_add(&own, 1, (double)wait->blocked_ns, wait->for_device);
	return share_of(step->exact && own.all > 0.9 * blocked_ns ? own : device->sleeps);
}

void device_step(struct device *device, const struct step *step, struct event_usage *usage)
{
	double blocked_ns;

	if (!device)
		return;

	if (step->loop != device->loop && step->index == 0 && !step->takes_turns) {
		device->steps_ns = device->kernels_ns = device->told_ns = 0;
		device->busy = (struct share){ 0 };
		FOREACH(site, device->sites, SITES_MAX)
			site->weight = 0;
	}
	device->loop = step->loop;
	device->steps_ns += step->end_ns - step->start_ns;
	FOREACH(sample, step->samples, step->n_samples) {
		bool *has_worked = sample->function->system || sample->kernel
		                           ? NULL
		                           : map_find(&device->threads, sample->tid);

		if (!has_worked)
			continue;
		device->n_working += !*has_worked;
		*has_worked = true;
		device->kernels_ns += sample->weight_ns;
	}

	if (!usage)
		return;

	blocked_ns = (double)less_by(usage->blocked_ns, usage->stopped_ns);
	usage->device_ns = (uint64_t)(share_of(device->spins) * (double)usage->spin_ns +
	                              blocked_share(device, step, blocked_ns) * blocked_ns);
}

static const struct site *heaviest_site(const struct device *device)
{
	static const struct site none;
	const struct site *heaviest = &none;

	FOREACH(site, device->sites, SITES_MAX)
		heaviest = site->weight > heaviest->weight ? site : heaviest;
	return heaviest;
}

uint64_t device_wait_entry(const struct device *device)
{
	return device ? heaviest_site(device)->entry : 0;
}

static void describe_use(const struct device *device, struct event_device *event)
{
	static const char *const reasons[] = {
		[DEVICE_FAULT_NONE] = "its driver does not say how busy it is",
		[DEVICE_FAULT_NO_ACCESS] =
			"the daemon has no access to NVIDIA's driver; 'phasectl run' has",
		[DEVICE_FAULT_NO_LIBRARY] = "libnvidia-ml.so.1 cannot be loaded",
		[DEVICE_FAULT_FAILED] = "NVML fails; see whether nvidia-smi works",
		[DEVICE_FAULT_SILENT] = "NVML does not answer; see whether nvidia-smi does",
	};
	double on_cpu = (double)device->kernels_ns / (double)MAX(device->n_working, 1) /
	                (double)device->steps_ns;

	event->memory_bytes = device->reading.memory_bytes;
	if (device->source && share_of(device->busy) >= BUSY_MIN) {
		event->source = device->source;
		event->busy = share_of(device->busy);
	} else if (on_cpu >= BUSY_MIN) {
		event->source = DEVICE_SOURCE_CPU;
		event->busy = fmin(on_cpu, 1);
	} else {
		event->busy = NAN;
		event->reason = reasons[device->reading.fault];
	}
}

void device_emit(struct device *device, double waits, bool last, const struct event_sink *sink)
{
	struct event event = { .type = EVENT_DEVICE };
	const struct places *places;

	if (!device || device->steps_ns == device->told_ns ||
	    (!last &&
	     device->steps_ns - device->told_ns < CLAMP(device->told_ns, NEWS_MIN_NS, NEWS_MAX_NS)))
		return;

	device->told_ns = device->steps_ns;
	places = &heaviest_site(device)->places;
	event.device = (struct event_device){ device->loop, .waits = waits, .where = places->frames,
		                              .n_where = places->n };
	describe_use(device, &event.device);
	event_emit(sink, &event);
}
