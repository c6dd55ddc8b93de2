/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The work that a division of rows gives to each side. The host takes the rows before a cut, and
 * all that are longer than a threshold. It works a row at a time. The device takes the others in
 * groups that run in lockstep, so each row costs it as much as the longest of its group.
 *
 * Cuts lie between blocks of rows. Threshold i is a length of 2^i, but the last is none at all.
 */

#include "util/macro.h"

struct rows_work {
	double host;
	double device;
};

struct rows {
	size_t n;
	size_t n_blocks;
	size_t block_rows;
	size_t n_thresholds;
	struct rows_work *work; /* by threshold, and then by the blocks before the cut */
};

/* Without `lengths`, all rows are alike. Returns 0 or -ENOMEM. */
int rows_init(struct rows *rows, const uint32_t *lengths, size_t n, size_t lanes);
void rows_done(struct rows *rows);

static inline struct rows_work rows_work(const struct rows *rows, size_t threshold, size_t blocks)
{
	return rows->work[threshold * (rows->n_blocks + 1) + blocks];
}

/* The cut, in blocks, at which the host has `ratio` times the device's work. Both get some. */
size_t rows_balance(const struct rows *rows, size_t threshold, double ratio);

/* The threshold with which they would finish first, if the host is `ratio` times as fast. */
size_t rows_best_threshold(const struct rows *rows, double ratio);
