/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What all the processes of a job share: their binaries, and what was worked out about addresses in
 * them. The hundredth run of a compiler, or the hundredth rank, finds it all here.
 */

#include "arch/plan.h"
#include "target/binary.h"
#include "util/map.h"

/* An address that a sample or a return address fell on. */
struct site {
	uint64_t function; /* its start in the binary, or 0 */
	bool has_rule;
	bool ends_call; /* it is the last byte of a call instruction */
	bool empty_table;
	struct frame_rule rule;
};

/* Instructions in a row that share a rule which was inferred from them. */
struct stretch {
	uint64_t owner; /* a binary's key, or for code outside binaries the process */
	uint64_t first;
	uint64_t last;
	uint64_t witness; /* a hash of the code, outside binaries */
	struct frame_rule rule;
};

struct catalog {
	struct map binaries; /* key -> struct binary * */
	struct map sites;
	struct map plans;
	struct map links; /* a call and a function -> whether the one may lead to the other */
	struct stretch *stretches; /* a ring */
	size_t n_stretches;        /* ever added */
	struct decode_cache *instructions;
	struct map forests; /* a function's code -> struct forest * */
	size_t forests_size;
	uint64_t next_release_ns;
	struct map inductions; /* an instruction -> how the loops around it count */
};

void catalog_init(struct catalog *catalog);
void catalog_done(struct catalog *catalog);
void catalog_drop_forests(struct catalog *catalog);

/* Both take what they are given and return a binary to hand back with catalog_put(), or NULL. */
struct binary *catalog_open(struct catalog *catalog, int fd);
struct binary *catalog_adopt(struct catalog *catalog, struct binary *binary);

void catalog_put(struct binary *binary);

/* Now and then, hands back the pages of the binaries that were read. */
void catalog_tidy(struct catalog *catalog, uint64_t now_ns);

/* The results of these two last until the next call of the same one. NULL when out of memory. */
const struct site *catalog_site(struct catalog *catalog, struct binary *binary, uint64_t address,
                                bool with_rule);

/* Room for what the caller then works out. catalog->plans and catalog->links find it again. */
struct plan *catalog_add_plan(struct catalog *catalog, uint64_t key);
bool *catalog_add_link(struct catalog *catalog, uint64_t key);

struct stretch *catalog_find_stretch(struct catalog *catalog, uint64_t owner, uint64_t address);
struct stretch *catalog_add_stretch(struct catalog *catalog);
