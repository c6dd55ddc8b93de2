/* SPDX-License-Identifier: MIT */
#pragma once

/* How instructions move through memory, from one of their samples to the next. */

#include "event/memory.h"
#include "model/sample.h"

#define WALKER_SITES 512

/* The last address of each instruction and thread. Start from zeros. */
struct walker {
	struct walker_site {
		uint32_t key;
		uint32_t time_us;
		uint64_t address;
	} sites[WALKER_SITES];
};

/* What one access says. */
struct __attribute__((packed)) move {
	bool moved : 1; /* the next three are known */
	bool up : 1;
	bool quick : 1;      /* the two samples are so close that one sweep likely holds both */
	bool near : 1;       /* too short a way for data that is used once */
	unsigned stride : 2; /* enum access_stride */
};

/* A tally of moves. Start from zeros. */
struct walk {
	uint64_t moves[2][2]; /* by quick and up */
	uint64_t near;
	uint64_t strides[ACCESS_STRIDE_COMPUTED + 1];
};

struct move walker_move(struct walker *walker, const struct sample *sample,
                        const struct access *access);

void walk_add(struct walk *walk, struct move move);
void walk_merge(struct walk *walk, const struct walk *other);

/* 1 for sweeps towards higher addresses, -1 for lower ones, and 0 where neither is evident. */
int walk_direction(const struct walk *walk);

/* 0 where the tally is too small to tell. */
enum region_pattern walk_pattern(const struct walk *walk);

/* Whether the code dwells on data, so that caches serve it. */
bool walk_reuses(const struct walk *walk);
