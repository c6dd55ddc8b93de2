/* SPDX-License-Identifier: MIT */
#pragma once

/* Questions about machine code, which may be any bytes. */

#include "arch/plan.h"
#include "model/image.h"

/* How much code on either side of a sample is worth giving to decode_plan(). */
#define DECODE_REACH 512

/* How much before a return address is worth giving to decode_ends_in_call(). */
#define DECODE_CALL_SIZE_MAX 8

/* A larger function would take over 10 ms to decode. */
#define DECODE_FUNCTION_SIZE_MAX (256 * KIB)

/* A function's bytes, as in a mapped file, lie at the same offset in a page as they do when it
 * runs. */
struct code {
	const uint8_t *bytes;
	size_t size;
};

/* Speeds up plans; release it with free(). NULL when out of memory, which does as a cache too. */
struct decode_cache *decode_cache_new(void);

/* For a sample at offset `at`. The plan has at most SAMPLE_ACCESSES_MAX accesses. */
void decode_plan_cached(struct decode_cache *cache, struct code code, size_t at, struct plan *ret);

static inline void decode_plan(struct code code, size_t at, struct plan *ret)
{
	decode_plan_cached(NULL, code, at, ret);
}

bool decode_ends_in_call(struct code code);

/* The rest take a whole function, and give offsets from its start. */
bool decode_has_pause(struct code function);

/* The addresses that it takes relative to its own. */
size_t decode_references(struct code function, int64_t *ret, size_t max);
