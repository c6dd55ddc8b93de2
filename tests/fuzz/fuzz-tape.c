/* SPDX-License-Identifier: MIT */
/* Any bytes are refused with a message, or play to an `end`. */

#include "event/write.h"
#include "fuzz.h"
#include "tape/playback.h"
#include <zstd.h>

/* A few bytes of zstd can stand for millions of calls. That is slow, and no fault. */
#define CALLS_MAX 100000

/* Writing it reads all that it points to, for the sanitizers to see. */
static void take_event(void *last_type, struct event *event)
{
	CLEANUP(buffer_done) struct buffer line = { 0 };

	REQUIRE(event_write(event, &line) == 0);
	*(enum event_type *)last_type = event->type;
}

static void play(const void *data, size_t size)
{
	CLEANUP(tape_freep) struct tape *tape = NULL;
	enum event_type last_type = EVENT_UNKNOWN;
	CLEANUP(playback_freep) struct playback *playback = NULL;
	struct error error = { 0 };
	int r = 1;

	if (tape_open(data, size, &tape, &error) < 0) {
		REQUIRE(error.message[0]);
		return;
	}
	REQUIRE(playback_new(tape, tape_info(tape)->config.options,
	                     (struct event_sink){ take_event, &last_type }, &playback) == 0);
	for (size_t i = 0; i < CALLS_MAX && r > 0; i++)
		r = playback_step(playback);
	REQUIRE(r > 0 || (r == 0 && last_type == EVENT_END));
}

/* No mutation gets past a checksum, so the input is also taken as what lies within one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) void *packed = malloc(ZSTD_compressBound(size));

	REQUIRE(packed);
	play(data, size);
	play(packed, ZSTD_compress(packed, ZSTD_compressBound(size), data, size, 1));
	return 0;
}
