/* SPDX-License-Identifier: MIT */
/*
 * A changed engine may ask at once what the recorded one asked late. So a recording is read twice:
 * first for its functions and answers, and to see how far it is sound; then for its calls. A frame
 * is used only after its checksum, unless the file ends within it.
 */

#include "tape/tape.h"
#include "event/parse.h"
#include "tape/image.h"
#include "util/array.h"
#include <errno.h>
#include <zstd.h>

struct kept_function {
	struct function function;
	uint64_t number;
	uint8_t bytes[]; /* its entry, which holds its names */
};

struct known_area {
	uint64_t start;
	uint64_t end;
	uint64_t address; /* that was asked about */
};

struct areas {
	struct known_area *items;
	size_t n_items;
	size_t capacity;
};

struct tape {
	struct entry_coder coder;
	struct tape_info info;

	ZSTD_DCtx *zstd;
	ZSTD_inBuffer input;
	struct buffer frame;
	bool cut; /* the file ends within this frame */

	struct buffer start_bytes;
	struct tape_entry start;
	struct event_parser start_parser;
	struct event_parser parser;
	char *reason;

	struct kept_function **functions;
	size_t n_functions;
	size_t functions_capacity;
	struct answers answers;
	struct map areas; /* image -> struct areas */
	struct tape_images images;

	uint64_t n_calls; /* that are sound */
	uint64_t call;
};

static const struct function *function_of(struct entry_coder *coder, uint64_t number)
{
	struct tape *tape = CONTAINER_OF(coder, struct tape, coder);

	return number - 1 < tape->n_functions ? &tape->functions[number - 1]->function : NULL;
}

static uint64_t key_of(const struct question *question)
{
	const struct function *function = question->function;

	return question_key(
		question,
		function ? CONTAINER_OF(function, struct kept_function, function)->number : 0);
}

/* Reads an entry again, from a copy of its bytes. */
static bool decode(struct tape *tape, const void *bytes, size_t size, struct tape_entry *entry)
{
	struct entry_coder before = tape->coder;
	bool sound;

	tape->coder.bytes = (struct coder){ .at = bytes, .end = (const uint8_t *)bytes + size };
	entry_code(&tape->coder, entry);
	sound = !tape->coder.bytes.failed;
	tape->coder = before;
	return sound;
}

static int next_frame(struct tape *tape)
{
	struct buffer *frame = &tape->frame;
	size_t left = 1;

	tape->info.offset = tape->input.pos;
	for (frame->size = 0; left > 0 && !tape->cut;) {
		if (frame->size > TAPE_FRAME_MAX)
			return -EBADMSG;
		if (!buffer_grow(frame, ZSTD_DStreamOutSize()))
			return -ENOMEM;

		ZSTD_outBuffer output = { frame->data, frame->capacity, frame->size };

		left = ZSTD_decompressStream(tape->zstd, &output, &tape->input);
		if (ZSTD_isError(left))
			return -EBADMSG;
		frame->size = output.pos;
		tape->cut =
			left > 0 && tape->input.pos == tape->input.size && output.pos < output.size;
	}
	tape->coder.bytes = (struct coder){
		.at = (const uint8_t *)frame->data,
		.end = (const uint8_t *)frame->data + frame->size,
	};
	return 0;
}

/* Returns 1 and where its bytes begin, 0 at the end of the file, or an error. */
static int next_entry(struct tape *tape, struct tape_entry *entry, const uint8_t **ret_bytes)
{
	struct coder *bytes = &tape->coder.bytes;

	while (bytes->at == bytes->end) {
		int r;

		if (tape->input.pos == tape->input.size)
			return 0;
		r = next_frame(tape);
		if (r < 0)
			return r;
	}
	*ret_bytes = bytes->at;
	memset(entry, 0, sizeof(*entry));
	entry_code(&tape->coder, entry);
	if (bytes->failed)
		return tape->cut ? 0 : -EBADMSG;
	return 1;
}

static int rewind_tape(struct tape *tape, struct error *error)
{
	const struct buffer *frame = &tape->frame;
	int r;

	ZSTD_DCtx_reset(tape->zstd, ZSTD_reset_session_only);
	tape->input.pos = tape->coder.time_ns = tape->call = 0;
	tape->cut = false;
	r = next_frame(tape);
	if (r == -ENOMEM)
		return error_set(error, r, "%m");
	if (r < 0 || (tape->cut && frame->size < strlen(TAPE_MAGIC)))
		return error_set(error, -EBADMSG, "%s at offset 0; copy or record it again",
		                 r < 0 ? "corrupt" : "cut short");
	if (frame->size < strlen(TAPE_MAGIC) ||
	    memcmp(frame->data, TAPE_SIGNATURE, strlen(TAPE_SIGNATURE)) != 0)
		return error_set(error, -EBADMSG,
		                 "compressed, but no recording of 'phasectl run --record'; "
		                 "if it is perf's, unpack it with zstd -d");
	if (memcmp(frame->data, TAPE_MAGIC, strlen(TAPE_MAGIC)) != 0)
		return error_set(error, -EBADMSG, "a recording in a later format; upgrade phased");
	tape->coder.bytes.at += strlen(TAPE_MAGIC);
	return 0;
}

static int parse_event(struct event_parser *parser, const char *text, enum event_type type,
                       struct event *ret)
{
	int r = text ? event_parse(parser, text, strlen(text), ret, NULL) : -EBADMSG;

	return r < 0 || ret->type == type ? r : -EBADMSG;
}

static int keep_start(struct tape *tape, uint64_t time_ns, const uint8_t *bytes, size_t size)
{
	struct tape_entry *start = &tape->start;
	struct event event;
	int r;

	buffer_append(&tape->start_bytes, bytes, size);
	if (tape->start_bytes.failed)
		return -ENOMEM;
	decode(tape, tape->start_bytes.data, size, start);
	r = parse_event(&tape->start_parser, start->text, EVENT_START, &event);
	if (r < 0)
		return r;
	if (!(start->options.budget >= JOB_BUDGET_MIN && start->options.budget <= JOB_BUDGET_MAX))
		return -EBADMSG;

	tape->info.config = (struct engine_config){
		.options = &start->options,
		.job_id = event.job_id,
		.pid = start->pid,
		.time_ns = time_ns,
		.start = event.start,
		.counter_names = start->counter_names,
		.n_counters = start->n_counters,
	};
	return 0;
}

static int keep_function(struct tape *tape, const uint8_t *bytes, size_t size)
{
	struct tape_entry entry = { 0 };
	struct kept_function *kept;

	if (ARRAY_RESERVE(tape->functions, tape->functions_capacity, tape->n_functions + 1) < 0 ||
	    !(kept = malloc(sizeof(*kept) + size)))
		return -ENOMEM;
	decode(tape, memcpy(kept->bytes, bytes, size), size, &entry);
	kept->function = entry.function;
	tape->functions[tape->n_functions++] = kept;
	kept->number = tape->n_functions;
	return 0;
}

static int keep_area(struct tape *tape, const struct question *question, const uint8_t *bytes,
                     size_t size)
{
	struct areas *areas = map_ensure(&tape->areas, question->image);
	struct area area = { 0 };

	if (!areas || ARRAY_RESERVE(areas->items, areas->capacity, areas->n_items + 1) < 0)
		return -ENOMEM;
	decode(tape, bytes, size, &(struct tape_entry){ .answer.area = &area });
	FOREACH(known, areas->items, areas->n_items)
		if (known->start == area.start && known->end == area.end)
			return 0;
	areas->items[areas->n_items++] =
		(struct known_area){ area.start, area.end, question->address };
	return 0;
}

static int keep_answer(struct tape *tape, const struct tape_entry *entry, const uint8_t *bytes,
                       size_t size)
{
	struct kept_answer kept = { { tape->n_calls, entry->repeat },
		                    entry->time_ns,
		                    .size = size };
	int r = answers_add(&tape->answers, key_of(&entry->question), &kept, bytes);

	if (r < 0 || entry->question.kind != QUESTION_AREA)
		return r;
	return keep_area(tape, &entry->question, bytes, size);
}

static int keep_entry(struct tape *tape, const struct tape_entry *entry, const uint8_t *bytes)
{
	size_t size = tape->coder.bytes.at - bytes;
	struct event event;
	int r = 0;

	if (entry->kind == TAPE_FUNCTION)
		return keep_function(tape, bytes, size);
	if (entry->kind == TAPE_ANSWER)
		return keep_answer(tape, entry, bytes, size);
	if ((entry->kind == TAPE_START) != (tape->n_calls == 0) || tape->reason)
		return -EBADMSG;

	if (entry->kind == TAPE_START)
		r = keep_start(tape, entry->time_ns, bytes, size);
	else if (entry->kind == TAPE_PROCESS)
		r = parse_event(&tape->parser, entry->text, EVENT_PROCESS, &event);
	else if (entry->kind == TAPE_END && !(tape->reason = strdup(entry->text ?: "exit")))
		r = -ENOMEM;
	tape->n_calls += r == 0;
	return r;
}

static int survey(struct tape *tape, struct error *error)
{
	struct tape_info *info = &tape->info;
	const uint8_t *bytes;
	int r;

	do {
		struct tape_entry entry;

		r = next_entry(tape, &entry, &bytes);
		if (r <= 0)
			break;
		r = keep_entry(tape, &entry, bytes);
	} while (r >= 0);

	if (r == -ENOMEM)
		return error_set(error, r, "%m");
	if (tape->n_calls == 0)
		return error_set(error, -EBADMSG, "%s at offset 0; copy or record it again",
		                 r < 0 ? "corrupt" : "cut short");
	info->corrupt = r < 0;
	info->truncated = r == 0 && (tape->cut || !tape->reason);
	info->reason = info->corrupt ? "corrupt" : info->truncated ? "truncated" : tape->reason;
	info->sound_size = info->corrupt || tape->cut ? info->offset : tape->input.size;
	return 0;
}

static enum answer_age fill(struct tape *tape, const struct question *question,
                            struct answer *answer, bool also_later)
{
	const struct kept_answer *kept;
	enum answer_age age = answers_find(&tape->answers, key_of(question), tape->call, &kept);
	struct tape_entry entry = { .answer = *answer };

	if (age == ANSWER_NONE || (age == ANSWER_LATER && !also_later))
		return age;
	if (!decode(tape, tape->answers.bytes.data + kept->offset, kept->size, &entry))
		return ANSWER_NONE;
	*answer = entry.answer;
	if (age != ANSWER_FRESH && answer->progress && answer->result) {
		answer->progress->time_ns = answer->progress->time_ns ?: kept->time_ns;
		answer->progress->read_from_ns = answer->progress->read_until_ns = 0;
	}
	return age;
}

enum answer_age tape_ask(struct tape *tape, const struct question *question, struct answer *answer)
{
	return fill(tape, question, answer, false);
}

/* An address that was never asked about may lie in the area of one that was. */
static void fill_by_area(struct tape *tape, struct question question, struct answer *answer,
                         const struct area *area)
{
	const struct areas *areas = map_find(&tape->areas, question.image);
	uint64_t address = question.address;

	for (size_t i = areas ? areas->n_items : 0; i-- > 0;) {
		if (address < areas->items[i].start || address >= areas->items[i].end)
			continue;
		question.address = areas->items[i].address;
		fill(tape, &question, answer, true);
		if (answer->result && address >= area->start && address < area->end)
			return;
	}
	answer->result = false;
}

static void answer_for_image(void *context, const struct question *question, struct answer *answer)
{
	bool timeless = !question_is_fleeting(question) && question->kind != QUESTION_HOLDS;
	const struct area *area = answer->area;
	enum answer_age age;

	/* So that a damaged answer, which leaves them out, gives nothing wild. */
	if (answer->area)
		*answer->area = (struct area){ 0 };
	if (answer->progress)
		*answer->progress = (struct progress){ 0 };
	if (answer->line)
		*answer->line = (struct source_line){ 0 };

	age = fill(context, question, answer, timeless);
	if (age == ANSWER_NONE && area)
		fill_by_area(context, *question, answer, area);
}

int tape_open(const void *bytes, size_t size, struct tape **ret, struct error *error)
{
	CLEANUP(tape_freep) struct tape *tape = calloc(1, sizeof(*tape));
	int r;

	if (!tape)
		return error_set(error, -ENOMEM, "%m");
	tape->coder.function_of = function_of;
	tape->input = (ZSTD_inBuffer){ bytes, size, 0 };
	tape->areas = MAP_OF(struct areas);
	answers_init(&tape->answers);
	tape_images_init(&tape->images, answer_for_image, tape);
	tape->zstd = ZSTD_createDCtx();
	if (!tape->zstd)
		return error_set(error, -ENOMEM, "%m");

	if ((r = rewind_tape(tape, error)) < 0 || (r = survey(tape, error)) < 0 ||
	    (r = rewind_tape(tape, error)) < 0)
		return r;
	*ret = TAKE_PTR(tape);
	return 0;
}

void tape_free(struct tape *tape)
{
	if (!tape)
		return;
	tape_images_done(&tape->images);
	MAP_FOREACH(struct areas, areas, &tape->areas)
		free(areas->items);
	map_done(&tape->areas);
	answers_done(&tape->answers);
	FOREACH(function, tape->functions, tape->n_functions)
		free(*function);
	free(tape->functions);
	free(tape->reason);
	event_parser_done(&tape->parser);
	event_parser_done(&tape->start_parser);
	buffer_done(&tape->start_bytes);
	buffer_done(&tape->frame);
	ZSTD_freeDCtx(tape->zstd);
	free(tape);
}

const struct tape_info *tape_info(const struct tape *tape)
{
	return &tape->info;
}

uint64_t tape_time_ns(const struct tape *tape)
{
	return tape->coder.time_ns;
}

static int begin_process(struct tape *tape, struct tape_call *call)
{
	struct event event;
	int r = parse_event(&tape->parser, call->entry.text, EVENT_PROCESS, &event);

	if (r < 0)
		return r;
	call->process = event.process;
	r = tape_images_change(&tape->images, call->entry.pid, event.process.state, NULL,
	                       &call->image);
	return r < 0 ? r : 1;
}

int tape_next(struct tape *tape, struct tape_call *ret)
{
	while (tape->call < tape->n_calls) {
		const uint8_t *bytes;
		int r;

		r = next_entry(tape, &ret->entry, &bytes);
		if (r <= 0)
			return r;
		if (ret->entry.kind == TAPE_FUNCTION || ret->entry.kind == TAPE_ANSWER)
			continue;

		tape->call++;
		if (ret->entry.kind == TAPE_PROCESS)
			return begin_process(tape, ret);
		if (ret->entry.kind > TAPE_START && ret->entry.kind < TAPE_END)
			return 1;
	}
	return 0;
}
