/* SPDX-License-Identifier: MIT */
#include "python-image.h"
#include "fuzz.h"
#include "target/python/held.h"
#include "target/python/progress.h"
#include "target/python/search.h"
#include "util/text.h"

#define LOOPS_MAX 8

/* More would only repeat the questions, and slow the fuzzer down. */
#define FRAMES_COUNTED_MAX 8

static const struct py_identity first_thread = { .first = true };

bool python_image_read(struct py_memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct python_image *image = CONTAINER_OF(memory, struct python_image, memory);
	struct image_piece piece;

	for (size_t at = 0; image->size - at >= sizeof(piece); at += piece.size) {
		memcpy(&piece, image->pieces + at, sizeof(piece));
		at += sizeof(piece);
		piece.size = MIN(piece.size, image->size - at);
		if (size <= piece.size && address - piece.address <= piece.size - size) {
			memcpy(buffer, image->pieces + at + (address - piece.address), size);
			return true;
		}
	}
	return false;
}

static void check_text(const char *text)
{
	for (; *text; text += text_character_size(text))
		REQUIRE(text_character_size(text) > 0);
}

static void check_loop(struct py_interpreter *interpreter, const struct code_loop *loop)
{
	struct progress progress;

	REQUIRE(loop->marker >= loop->function->start && loop->marker < loop->function->end);
	py_interpreter_begin(interpreter);
	py_holds(interpreter, loop);
	if (py_progress(interpreter, &first_thread, loop, &progress) == PY_COUNTED)
		REQUIRE(progress.total == 0 ||
		        (progress.from_start && progress.rounds < progress.total));
}

static void check_frame(struct py_interpreter *interpreter, const struct py_frame *frame,
                        bool count, FILE *frames)
{
	const struct function *function = &frame->code->function;
	uint64_t address = function->start + frame->offset;
	struct source_line place = { 0 };
	struct code_loop loops[LOOPS_MAX];
	size_t n_loops;

	check_text(function->name);
	check_text(function->library);
	py_interpreter_begin(interpreter);
	py_locate(interpreter, function, address, &place);
	if (frames)
		fprintf(frames, "%s\t%s\t%u\n", function->name, function->library, place.line);

	n_loops = count ? py_loops_at(interpreter, function, address, loops, LOOPS_MAX) : 0;
	FOREACH(loop, loops, n_loops)
		check_loop(interpreter, loop);
}

static void interrogate(struct py_interpreter *interpreter, FILE *frames)
{
	static const char *const markers[] = { "Model.advance", "counted.py:70" };
	struct py_reading reading;
	struct code_loop loop;
	struct py_frames held;

	py_reading_take(interpreter, &first_thread, &reading);
	py_reading_compare(&interpreter->codes, &reading, &reading, &held);
	REQUIRE(held.n <= reading.frames.n);
	for (size_t i = 0; i < reading.frames.n; i++)
		if (reading.frames.frames[i].code)
			check_frame(interpreter, &reading.frames.frames[i], i < FRAMES_COUNTED_MAX,
			            frames);

	FOREACH(name, markers, ELEMENTSOF(markers)) {
		py_interpreter_begin(interpreter);
		if (py_marker_named(interpreter, &first_thread, *name, &loop))
			check_loop(interpreter, &loop);
	}
}

void python_interrogate(struct py_memory *memory, const struct image_header *header, FILE *frames)
{
	const struct py_layout *layout = py_layout_find(header->minor, header->free_threaded);
	struct py_interpreter interpreter;

	if (!layout)
		return;
	if (py_interpreter_init(&interpreter, memory, layout, header->runtime))
		interrogate(&interpreter, frames);
	py_interpreter_done(&interpreter);
}

void python_image_interrogate(const uint8_t *data, size_t size, FILE *frames)
{
	struct image_header header;

	if (size >= sizeof(header)) {
		struct python_image image = { { python_image_read },
			                      data + sizeof(header),
			                      size - sizeof(header) };

		memcpy(&header, data, sizeof(header));
		python_interrogate(&image.memory, &header, frames);
	}
}
