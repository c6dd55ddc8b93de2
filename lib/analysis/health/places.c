/* SPDX-License-Identifier: MIT */

/*
 * Of the system's libraries and of MPI, only the function that was called is told. So ranks that
 * wait in the same call have the same stack. An interpreter's own frames are left out.
 */

#include "analysis/health/places.h"
#include "analysis/phase/calls.h"
#include "analysis/phase/label.h"

/* The rest of the room is kept for the user's frames. */
#define LIBRARY_ROOM 0.7

#define START_FRAMES 2 /* clone() and start_thread() */

static const char *keep_text(struct places *places, const char *text)
{
	size_t size = strlen(text) + 1;

	FOREACH(frame, places->frames, places->n)
		if (streq(frame->file, text))
			return frame->file;
	if (size > sizeof(places->text) - places->text_size)
		return NULL;
	places->text_size += size;
	return memcpy(places->text + places->text_size - size, text, size);
}

static bool is_interpreters(const struct function *function)
{
	const char *file = function->library ? basename(function->library) : "";

	return !function->interpreted && (function_is_of_cpython(function) ||
	                                  strncmp(file, "python", strlen("python")) == 0 ||
	                                  strncmp(file, "libpython", strlen("libpython")) == 0);
}

static void add_frame(struct places *places, const struct frame *frame, struct image *image)
{
	const struct function *function = frame->function;
	struct event_frame told = { .own = function_is_own(function) &&
		                           (function->named || function->interpreted) };
	struct source_line source;

	if (!told.own && (places->n > LIBRARY_ROOM * PLACES_MAX ||
	                  (double)places->text_size > LIBRARY_ROOM * sizeof(places->text)))
		return;

	told.function =
		keep_text(places, function->named ? function->name : function_label(function).text);
	if (image->locate(image, function, frame->ip, &source)) {
		told.file = keep_text(places, source.file);
		told.line = source.line;
	}
	if (told.function && places->n < PLACES_MAX)
		places->frames[places->n++] = told;
	else
		places->cut = true;
}

/* Without the frames in which the C library starts a thread. */
static size_t count_frames(const struct sighting *sighting)
{
	size_t end = sighting->depth;

	if (!sighting->complete || end <= START_FRAMES ||
	    sighting->frames[end - 1].function->interpreted)
		return end;
	for (end--; end > 0 && sighting->frames[end - 1].function->system;)
		end--;
	return end ?: sighting->depth - START_FRAMES;
}

void places_describe(struct places *places, const struct sighting *sighting, struct image *image)
{
	const struct frame *frames = sighting->frames;
	size_t first = 0, end = count_frames(sighting);
	bool interpreted = false;

	while (first < end && frames[first].function->system)
		first++;
	first = first < end ? less_by(first, 1) : 0;
	FOREACH(frame, frames, end)
		interpreted |= frame->function->interpreted;

	places->n = places->text_size = 0;
	places->cut = false;
	for (size_t i = first; i < end; i++)
		if (!(interpreted && is_interpreters(frames[i].function)) &&
		    (frames[i].function->named || !frames[i].function->system || i + 1 == end))
			add_frame(places, &frames[i], image);
}
