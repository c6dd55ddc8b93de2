/* SPDX-License-Identifier: MIT */
#include "costs.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#define ROWS_MAX 8

/* Times that are within this factor count as the same pressure. */
#define SAME_FACTOR 1.15

/* The file has this line, and then a line of whole nanoseconds for each row. */
#define HEADER "phased-picker 1 %zu\n"
#define CELL_LENGTH_MAX 24

struct costs {
	size_t n_variants, n_rows;
	double rows[]; /* the latest last */
};

struct costs *costs_new(size_t n_variants)
{
	struct costs *costs = calloc(1, sizeof(*costs) + ROWS_MAX * n_variants * sizeof(double));

	if (costs)
		costs->n_variants = n_variants;
	return costs;
}

void costs_free(struct costs *costs)
{
	free(costs);
}

static const double *row_at(const struct costs *costs, size_t index)
{
	return &costs->rows[index * costs->n_variants];
}

static double distance(double a_ns, double b_ns)
{
	return fabs(log(a_ns / b_ns));
}

static bool rows_agree(const struct costs *costs, const double *a, const double *b)
{
	size_t shared = 0;

	for (size_t i = 0; i < costs->n_variants; i++) {
		if (a[i] == 0 || b[i] == 0)
			continue;
		if (distance(a[i], b[i]) > log(SAME_FACTOR))
			return false;
		shared++;
	}
	return shared > 0;
}

void costs_add(struct costs *costs, const double *row)
{
	size_t n = costs->n_variants, old = 0;
	bool known;

	while (old < costs->n_rows && !rows_agree(costs, row_at(costs, old), row))
		old++;
	known = old < costs->n_rows;
	if (old == ROWS_MAX)
		old = 0;
	costs->n_rows = MAX(costs->n_rows, old + 1);

	/* The row takes the place of one that it agrees with, or of the oldest, and goes last. */
	for (size_t i = 0; i < n; i++) {
		double ns = row[i] == 0 && known ? row_at(costs, old)[i] : row[i];

		for (size_t j = old; j < costs->n_rows; j++)
			costs->rows[j * n + i] =
				j + 1 < costs->n_rows ? row_at(costs, j + 1)[i] : ns;
	}
}

const double *costs_find(const struct costs *costs, size_t variant, double ns)
{
	const double *nearest = NULL;
	double least = log(SAME_FACTOR);

	for (size_t i = 0; i < costs->n_rows; i++) {
		const double *row = row_at(costs, i);

		if (row[variant] > 0 && distance(row[variant], ns) <= least) {
			least = distance(row[variant], ns);
			nearest = row;
		}
	}
	return nearest;
}

const double *costs_latest(const struct costs *costs)
{
	return costs->n_rows > 0 ? row_at(costs, costs->n_rows - 1) : NULL;
}

size_t costs_best(const struct costs *costs, const double *row)
{
	size_t best = 0;

	for (size_t i = 1; i < costs->n_variants; i++)
		if (row[i] > 0 && (row[best] == 0 || row[i] < row[best]))
			best = i;
	return best;
}

static int parse_rows(struct costs *costs, const char *text)
{
	for (; *text && costs->n_rows < ROWS_MAX; costs->n_rows++) {
		double *row = &costs->rows[costs->n_rows * costs->n_variants];

		for (size_t i = 0; i < costs->n_variants; i++) {
			size_t digits = strspn(text, "0123456789");

			if (digits == 0 || text[digits] != (i + 1 < costs->n_variants ? ' ' : '\n'))
				return -EINVAL;
			row[i] = (double)strtoull(text, NULL, 10);
			text += digits + 1;
		}
		if (row[costs_best(costs, row)] == 0)
			return -EINVAL;
	}
	return *text ? -EINVAL : 0;
}

int costs_load(struct costs *costs, const char *path)
{
	char header[2 * CELL_LENGTH_MAX];
	size_t size = sizeof(header) + ROWS_MAX * costs->n_variants * CELL_LENGTH_MAX;
	size_t length = snprintf(header, sizeof(header), HEADER, costs->n_variants);
	CLEANUP(costs_freep) struct costs *loaded = costs_new(costs->n_variants);
	CLEANUP(freep) char *text = malloc(size);
	ssize_t r = loaded && text ? file_read_text(AT_FDCWD, path, text, size) : -ENOMEM;

	if (r < 0)
		return (int)r;
	if (strncmp(text, header, length) != 0 || parse_rows(loaded, text + length) < 0)
		return -EINVAL;
	costs->n_rows = loaded->n_rows;
	memcpy(costs->rows, loaded->rows, costs->n_rows * costs->n_variants * sizeof(double));
	return 0;
}

static int write_rows(const struct costs *costs, int fd)
{
	size_t n = costs->n_variants;

	if (dprintf(fd, HEADER, n) < 0)
		return -errno;
	for (size_t i = 0; i < costs->n_rows * n; i++)
		if (dprintf(fd, "%.0f%c", costs->rows[i], (i + 1) % n ? ' ' : '\n') < 0)
			return -errno;
	return 0;
}

/* The ranks of a job may all save at once, so each puts a whole file in place. */
int costs_save(const struct costs *costs, const char *path)
{
	CLEANUP(freep) char *draft = NULL;
	CLEANUP(closep) int fd = -1;
	int r;

	if (costs->n_rows == 0)
		return -ENODATA;
	if (asprintf(&draft, "%s.XXXXXX", path) < 0) {
		draft = NULL;
		return -ENOMEM;
	}
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	r = write_rows(costs, fd);
	if (r == 0 && rename(draft, path) < 0)
		r = -errno;
	if (r < 0)
		unlink(draft);
	return r;
}
