/* SPDX-License-Identifier: MIT */
#include "rows.h"
#include <errno.h>
#include <math.h>

/* A cut can be placed to a thousandth, which is finer than times can be measured. */
#define BLOCKS_MAX 1024

/* In entries: reading a row's bounds, and storing its result. */
#define ROW_COST 2.0

/* What the rows of one block cost where the host takes them all, and where it takes the long ones.
 */
struct block_work {
	double whole;
	struct rows_work shared;
};

static struct block_work weigh_block(const uint32_t *lengths, size_t n, size_t lanes,
                                     uint64_t length_max)
{
	struct block_work work = { 0 };

	if (!lengths)
		return (struct block_work){ (double)n, { .device = (double)n } };

	for (size_t first = 0; first < n; first += lanes) {
		size_t n_lanes = MIN(lanes, n - first);
		uint32_t longest = 0;

		FOREACH(length, lengths + first, n_lanes) {
			work.whole += ROW_COST + *length;
			if (*length > length_max)
				work.shared.host += ROW_COST + *length;
			else
				longest = MAX(longest, *length);
		}
		work.shared.device += (double)n_lanes * (ROW_COST + longest);
	}
	return work;
}

static void tabulate(struct rows *rows, const uint32_t *lengths, size_t lanes, size_t threshold)
{
	struct rows_work *work = rows->work + threshold * (rows->n_blocks + 1), after = { 0 };
	struct rows_work shared[BLOCKS_MAX];

	for (size_t i = 0; i < rows->n_blocks; i++) {
		size_t first = i * rows->block_rows;
		struct block_work block = weigh_block(lengths ? lengths + first : NULL,
		                                      MIN(rows->block_rows, rows->n - first), lanes,
		                                      UINT64_C(1) << threshold);

		work[i + 1].host = work[i].host + block.whole;
		shared[i] = block.shared;
	}
	for (size_t i = rows->n_blocks; i-- > 0;) {
		after.host += shared[i].host;
		after.device += shared[i].device;
		work[i].host += after.host;
		work[i].device = after.device;
	}
}

static size_t divide_up(size_t a, size_t b)
{
	return a / b + (a % b > 0);
}

int rows_init(struct rows *rows, const uint32_t *lengths, size_t n, size_t lanes)
{
	uint32_t longest = 1;

	FOREACH(length, lengths, lengths ? n : 0)
		longest = MAX(longest, *length);

	*rows = (struct rows){
		.n = n,
		.block_rows = lanes * divide_up(divide_up(n, lanes), BLOCKS_MAX),
		.n_thresholds = (size_t)ceil(log2(longest)) + 1,
	};
	rows->n_blocks = divide_up(n, rows->block_rows);
	rows->work = calloc(rows->n_thresholds * (rows->n_blocks + 1), sizeof(*rows->work));
	if (!rows->work)
		return -ENOMEM;

	for (size_t threshold = 0; threshold < rows->n_thresholds; threshold++)
		tabulate(rows, lengths, lanes, threshold);
	return 0;
}

void rows_done(struct rows *rows)
{
	free(rows->work);
}

/* Until both have finished, in the time of a unit of work on the host. */
static double span(const struct rows *rows, size_t threshold, size_t blocks, double ratio)
{
	struct rows_work work = rows_work(rows, threshold, blocks);

	return fmax(work.host, work.device * ratio);
}

size_t rows_balance(const struct rows *rows, size_t threshold, double ratio)
{
	size_t high = rows->n_blocks - 1, low = rows_work(rows, threshold, 0).host == 0 && high > 0;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;
		struct rows_work work = rows_work(rows, threshold, middle);

		*(work.host < work.device * ratio ? &low : &high) = middle;
	}
	return span(rows, threshold, low, ratio) <= span(rows, threshold, high, ratio) ? low : high;
}

size_t rows_best_threshold(const struct rows *rows, double ratio)
{
	double least = INFINITY;
	size_t best = 0;

	for (size_t i = rows->n_thresholds; i-- > 0;) {
		double time = span(rows, i, rows_balance(rows, i, ratio), ratio);

		if (time < least) {
			least = time;
			best = i;
		}
	}
	return best;
}
