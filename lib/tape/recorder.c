/* SPDX-License-Identifier: MIT */
#include "tape/recorder.h"
#include "event/write.h"
#include "tape/image.h"
#include "util/clock.h"
#include <errno.h>
#include <zstd.h>

/* A frame is what a crash can lose, and larger ones pack better. */
#define FRAME_NS (2 * NS_PER_S)
#define FRAME_SIZE MIB

/* An answer that is forgotten is only written again. */
#define ANSWERS_MAX 65536

struct known_function {
	uint64_t identity; /* its address may come back for another function */
	uint64_t number;
};

struct known_answer {
	uint64_t hash;
	uint64_t call; /* within which it was last asked for, and how often */
	uint64_t repeats;
};

struct recorder {
	struct entry_coder coder;
	struct control control;
	struct control *real;
	struct tape_images images;

	struct map functions; /* address -> struct known_function */
	struct map answers;   /* question -> struct known_answer */
	struct map markers;   /* id -> struct marker_request */
	uint64_t n_functions;
	uint64_t n_calls;

	struct buffer entry;
	struct buffer frame;
	uint64_t frame_ns;
	ZSTD_CCtx *zstd;
	struct buffer *out; /* NULL after the end or a failure */
};

static void give_up(struct recorder *recorder)
{
	if (recorder->out)
		TAKE_PTR(recorder->out)->failed = true;
}

static void flush(struct recorder *recorder)
{
	struct buffer *frame = &recorder->frame, *out = recorder->out;
	size_t size = ZSTD_compressBound(frame->size);

	if (out && !frame->failed && buffer_grow(out, size)) {
		size = ZSTD_compress2(recorder->zstd, out->data + out->size, size, frame->data,
		                      frame->size);
		if (ZSTD_isError(size))
			give_up(recorder);
		else
			out->size += size;
	} else {
		give_up(recorder);
	}
	frame->size = 0;
}

/* A new function's entry goes straight to the frame, and so ahead of the entry that names it. */
static uint64_t number_of(struct entry_coder *coder, const struct function *function)
{
	struct recorder *recorder = CONTAINER_OF(coder, struct recorder, coder);
	struct known_function *known;
	uint64_t identity;

	known = function ? map_ensure(&recorder->functions, (uintptr_t)function) : NULL;
	if (!known) {
		recorder->frame.failed |= function != NULL;
		return 0;
	}
	identity = hash_pair(function->code, function->start);
	if (known->number == 0 || known->identity != identity) {
		*known = (struct known_function){ identity, ++recorder->n_functions };
		entry_code(&(struct entry_coder){ .bytes.out = &recorder->frame },
		           &(struct tape_entry){ TAPE_FUNCTION, .function = *function });
	}
	return known->number;
}

static void encode(struct recorder *recorder, struct tape_entry *entry)
{
	recorder->entry.size = 0;
	if (entry->kind == TAPE_ANSWER || entry->kind == TAPE_ADVISED)
		entry->time_ns = recorder->coder.time_ns;
	entry_code(&recorder->coder, entry);
	recorder->frame.failed |= recorder->entry.failed;
}

static void keep(struct recorder *recorder)
{
	buffer_append(&recorder->frame, recorder->entry.data, recorder->entry.size);
}

/* Frames end between calls, so that a cut parts no call from its answers. */
static void write_call(struct recorder *recorder, struct tape_entry *entry)
{
	if (recorder->frame.size >= FRAME_SIZE ||
	    recorder->coder.time_ns >= recorder->frame_ns + FRAME_NS) {
		flush(recorder);
		recorder->frame_ns = recorder->coder.time_ns;
	}
	if (recorder->answers.count >= ANSWERS_MAX)
		map_clear(&recorder->answers);
	recorder->n_calls++;
	encode(recorder, entry);
	keep(recorder);
}

static void write_with_event(struct recorder *recorder, struct tape_entry *entry,
                             const struct event *event)
{
	CLEANUP(buffer_done) struct buffer line = { 0 };

	if (event_write(event, &line) < 0) {
		give_up(recorder);
		return;
	}
	line.data[line.size - 1] = '\0';
	entry->text = line.data;
	write_call(recorder, entry);
}

static void write_answer(void *context, const struct question *question, struct answer *answer)
{
	struct recorder *recorder = context;
	struct tape_entry entry = { TAPE_ANSWER, .question = *question, .answer = *answer };
	uint64_t key = question_key(question, number_of(&recorder->coder, question->function));
	struct known_answer *known = map_ensure(&recorder->answers, key);
	uint64_t hash;

	if (!known) {
		give_up(recorder);
		return;
	}
	entry.repeat = known->call == recorder->n_calls ? known->repeats + 1 : 0;
	encode(recorder, &entry);
	hash = hash_bytes(recorder->entry.data, recorder->entry.size);
	if (hash != known->hash || question_is_fleeting(question))
		keep(recorder);
	*known = (struct known_answer){ hash, recorder->n_calls, entry.repeat };
}

static struct recorder *recorder_of(struct control *control)
{
	return CONTAINER_OF(control, struct recorder, control);
}

static double set_rate(struct control *control, double rate_hz, bool stacks)
{
	struct recorder *recorder = recorder_of(control);
	struct answer answer = { .rate_hz = recorder->real->set_rate(recorder->real, rate_hz,
		                                                     stacks) };

	write_answer(recorder, &(struct question){ .kind = QUESTION_RATE }, &answer);
	return answer.rate_hz;
}

static void write_of_marker(struct recorder *recorder, enum question_kind kind, uint64_t id,
                            struct answer answer)
{
	const struct marker_request *marker = map_find(&recorder->markers, id);

	if (marker) {
		struct question question = question_of_marker(kind, marker);

		write_answer(recorder, &question, &answer);
	}
}

static int marker_set(struct control *control, const struct marker_request *request)
{
	struct recorder *recorder = recorder_of(control);
	struct marker_request *marker = map_ensure(&recorder->markers, request->id);
	int r = recorder->real->marker_set(recorder->real, request);

	if (marker)
		*marker = *request;
	else
		give_up(recorder);
	write_of_marker(recorder, QUESTION_MARKER, request->id, (struct answer){ .result = r });
	if (r < 0)
		map_remove(&recorder->markers, request->id);
	return r;
}

static int marker_extend(struct control *control, uint64_t id, uint32_t hits, uint64_t *ret_time_ns)
{
	struct recorder *recorder = recorder_of(control);
	int r = recorder->real->marker_extend(recorder->real, id, hits, ret_time_ns);

	write_of_marker(recorder, QUESTION_EXTEND, id,
	                (struct answer){ r, .time_ns = *ret_time_ns });
	return r;
}

static void marker_wake(struct control *control, uint64_t id, bool wake)
{
	struct control *real = recorder_of(control)->real;

	real->marker_wake(real, id, wake);
}

static void inspect(struct control *control, pid_t pid, enum inspection inspection)
{
	struct control *real = recorder_of(control)->real;

	if (real->inspect)
		real->inspect(real, pid, inspection);
}

static void marker_clear(struct control *control, uint64_t id)
{
	struct recorder *recorder = recorder_of(control);

	recorder->real->marker_clear(recorder->real, id);
	write_of_marker(recorder, QUESTION_MARKER, id, (struct answer){ .result = -ENOSPC });
	map_remove(&recorder->markers, id);
}

static int advise(struct control *control, const struct advice_request *request,
                  const struct fetch *fetch)
{
	struct recorder *recorder = recorder_of(control);
	struct question question = question_of_advice(request);
	int r = recorder->real->advise(recorder->real, request, fetch);

	write_answer(recorder, &question, &(struct answer){ .result = r });
	return r;
}

static void write_start(struct recorder *recorder, const struct engine_config *config)
{
	struct event event = { .type = EVENT_START,
		               .job_id = config->job_id,
		               .start = config->start };
	struct tape_entry entry = {
		.kind = TAPE_START,
		.time_ns = config->time_ns,
		.pid = config->pid,
		.options = *config->options,
		.n_counters = config->n_counters,
	};

	for (size_t i = 0; i < config->n_counters; i++)
		entry.counter_names[i] = config->counter_names[i];
	event.start.version = PHASED_VERSION;
	buffer_append_text(&recorder->frame, TAPE_MAGIC);
	write_with_event(recorder, &entry, &event);
}

int recorder_new(struct engine_config *config, struct buffer *out, struct recorder **ret)
{
	CLEANUP(recorder_freep) struct recorder *recorder = malloc(sizeof(*recorder));

	if (!recorder)
		return -ENOMEM;
	*recorder = (struct recorder){
		.coder = { .bytes.out = &recorder->entry, .number_of = number_of },
		.control = {
			.set_rate = set_rate,
			.marker_set = marker_set,
			.marker_extend = marker_extend,
			.marker_wake = marker_wake,
			.inspect = inspect,
			.marker_clear = marker_clear,
			.advise = advise,
		},
		.real = config->control,
		.functions = MAP_OF(struct known_function),
		.answers = MAP_OF(struct known_answer),
		.markers = MAP_OF(struct marker_request),
		.zstd = ZSTD_createCCtx(),
		.out = out,
	};
	tape_images_init(&recorder->images, write_answer, recorder);
	if (!recorder->zstd)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(recorder->zstd, ZSTD_c_checksumFlag, 1);

	write_start(recorder, config);
	config->control = &recorder->control;
	*ret = TAKE_PTR(recorder);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	tape_images_done(&recorder->images);
	map_done(&recorder->functions);
	map_done(&recorder->answers);
	map_done(&recorder->markers);
	buffer_done(&recorder->entry);
	buffer_done(&recorder->frame);
	ZSTD_freeCCtx(recorder->zstd);
	free(recorder);
}

struct image *recorder_process(struct recorder *recorder, uint64_t time_ns, pid_t pid,
                               const struct event_process *process, struct image *image)
{
	if (!recorder)
		return image;
	write_with_event(recorder, &(struct tape_entry){ TAPE_PROCESS, time_ns, .pid = pid },
	                 &(struct event){ .type = EVENT_PROCESS, .process = *process });
	if (tape_images_change(&recorder->images, pid, process->state, image, &image) < 0)
		give_up(recorder);
	return image;
}

void recorder_sample(struct recorder *recorder, pid_t pid, const struct sample *sample,
                     const struct stack *stack)
{
	if (!recorder)
		return;

	struct tape_entry entry = { TAPE_SAMPLE, sample->time_ns, pid, .sample = *sample };

	if (stack)
		entry.stack = *stack;
	write_call(recorder, &entry);
}

void recorder_record(struct recorder *recorder, const struct record *record)
{
	if (!recorder)
		return;

	struct tape_entry entry = { TAPE_RECORD, record->time_ns, record->pid, .record = *record };
	const struct marker_request *marker =
		record->type == RECORD_MARK ? map_find(&recorder->markers, record->mark.marker)
					    : NULL;

	entry.address = marker ? marker->address : 0;
	write_call(recorder, &entry);
}

void recorder_advised(struct recorder *recorder, const struct advice_result *result)
{
	if (recorder)
		write_call(recorder, &(struct tape_entry){ TAPE_ADVISED, .advised = *result });
}

void recorder_tick(struct recorder *recorder, uint64_t now_ns, const struct costs *costs)
{
	if (recorder)
		write_call(recorder, &(struct tape_entry){ TAPE_TICK, now_ns, .costs = *costs });
}

void recorder_finish(struct recorder *recorder, uint64_t now_ns, const char *reason)
{
	if (recorder)
		write_call(recorder, &(struct tape_entry){ TAPE_END, now_ns, .text = reason });
}

void recorder_close(struct recorder *recorder)
{
	if (!recorder)
		return;
	flush(recorder);
	recorder->out = NULL;
}
