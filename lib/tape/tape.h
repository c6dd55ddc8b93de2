/* SPDX-License-Identifier: MIT */
#pragma once

/* Reads a recording: the calls to the engine in their order, and the answers at any time. */

#include "engine/engine.h"
#include "tape/answers.h"
#include "tape/entry.h"
#include "util/error.h"

/* The first byte of every recording, and of no file of perf. */
#define TAPE_FIRST_BYTE 0x28

struct tape_info {
	struct engine_config config; /* without a control and a sink */
	const char *reason;          /* for `end`: as recorded, or else "truncated" or "corrupt" */
	bool truncated;
	bool corrupt;
	size_t sound_size; /* the file can be trusted up to here */
	size_t offset;     /* this changes as it is read */
};

/* A call to the engine other than the first and the last. It lasts until the next is read. */
struct tape_call {
	struct tape_entry entry;
	struct event_process process; /* these two are for TAPE_PROCESS */
	struct image *image;
};

struct tape;

/* Borrows the bytes. Damage after the beginning is no error, but is noted in the info. */
int tape_open(const void *bytes, size_t size, struct tape **ret, struct error *error);
void tape_free(struct tape *tape);
DEFINE_CLEANUP(struct tape *, tape_free);

const struct tape_info *tape_info(const struct tape *tape);

/* Returns 1, 0 at the end, or -ENOMEM. */
int tape_next(struct tape *tape, struct tape_call *ret);

/* The time of the last call that was read. */
uint64_t tape_time_ns(const struct tape *tape);

/* Fills in what the recording has, unless that came only later. */
enum answer_age tape_ask(struct tape *tape, const struct question *question, struct answer *answer);
