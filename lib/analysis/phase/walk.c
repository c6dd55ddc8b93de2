/* SPDX-License-Identifier: MIT */
#include "analysis/phase/walk.h"
#include "util/clock.h"
#include "util/hash.h"

/* Sweeps of arrays that outgrow the caches last a few milliseconds or more. */
#define QUICK_US 2000

/* Samples further apart than two periods of the slowest sampling are unrelated. */
#define RELATED_US 25000

/* A loop that uses each element once passes 400 bytes a microsecond even if it calls exp(). */
#define NEAR_BYTES_PER_US 128
#define NEAR_BYTES_MIN (64 * KIB)

/* A sweep that is sampled four times makes three moves forward and one back. */
#define FORWARD_SHARE 0.65

#define EVIDENCE_MIN 8

struct move walker_move(struct walker *walker, const struct sample *sample,
                        const struct access *access)
{
	uint32_t key = hash_u64((uint64_t)sample->tid << 32 | access->site);
	struct walker_site *site = &walker->sites[key % WALKER_SITES];
	struct walker_site last = *site;
	struct move move = { .stride = access->stride };
	uint32_t elapsed_us;
	uint64_t distance;

	*site = (struct walker_site){ key, sample->time_ns / NS_PER_US, access->address };
	elapsed_us = site->time_us - last.time_us;
	if (last.key != key || elapsed_us > RELATED_US || last.address == access->address)
		return move;

	distance = MAX(last.address, access->address) - MIN(last.address, access->address);
	move.moved = true;
	move.up = access->address > last.address;
	move.quick = elapsed_us <= QUICK_US;
	move.near = distance < MAX(NEAR_BYTES_MIN, (uint64_t)elapsed_us * NEAR_BYTES_PER_US);
	return move;
}

void walk_add(struct walk *walk, struct move move)
{
	walk->moves[move.quick][move.up] += move.moved;
	walk->near += move.near;
	walk->strides[move.stride]++;
}

void walk_merge(struct walk *walk, const struct walk *other)
{
	for (size_t quick = 0; quick < 2; quick++)
		for (size_t up = 0; up < 2; up++)
			walk->moves[quick][up] += other->moves[quick][up];
	walk->near += other->near;
	for (size_t i = 0; i < ELEMENTSOF(walk->strides); i++)
		walk->strides[i] += other->strides[i];
}

static uint64_t walk_moves(const struct walk *walk)
{
	return walk->moves[0][0] + walk->moves[0][1] + walk->moves[1][0] + walk->moves[1][1];
}

/* A sign test at three deviations. */
static int majority(const uint64_t moves[2])
{
	double n = moves[0] + moves[1], lead = (double)moves[1] - moves[0];

	if (lead * lead <= 9 * n || MAX(moves[0], moves[1]) < FORWARD_SHARE * n)
		return 0;
	return lead > 0 ? 1 : -1;
}

int walk_direction(const struct walk *walk)
{
	return majority(walk->moves[true]) ?: majority(walk->moves[false]);
}

/*
 * A sweep that is faster than the sampling shows only in its instructions. One whose counter lives
 * in memory shows only in its samples.
 */
enum region_pattern walk_pattern(const struct walk *walk)
{
	uint64_t unit = walk->strides[ACCESS_STRIDE_UNIT], wide = walk->strides[ACCESS_STRIDE_WIDE];
	uint64_t computed = walk->strides[ACCESS_STRIDE_COMPUTED];

	if (unit + wide > computed && 4 * (unit + wide) > walk->strides[ACCESS_STRIDE_UNKNOWN])
		return wide > unit ? REGION_PATTERN_STRIDED : REGION_PATTERN_STREAM;
	if (walk_direction(walk))
		return REGION_PATTERN_STREAM;
	if (computed >= EVIDENCE_MIN)
		return REGION_PATTERN_RANDOM;
	return walk_moves(walk) >= EVIDENCE_MIN ? REGION_PATTERN_RANDOM : 0;
}

/* One operand in three is enough: the others are swept again and again meanwhile. */
bool walk_reuses(const struct walk *walk)
{
	return walk->near >= EVIDENCE_MIN && 4 * walk->near >= walk_moves(walk);
}
