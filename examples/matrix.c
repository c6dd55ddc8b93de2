/* SPDX-License-Identifier: MIT */
#include "matrix.h"
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LINE_SIZE 4096 /* the format allows 1,024 characters */
#define BLANKS " \t\r\n"

/* The share of rows longer than x falls as x to this power, as in graphs of the web. */
#define TAIL_EXPONENT 1.2

struct entry {
	int row;
	int column;
	float value;
};

struct reader {
	struct matrix *matrix;
	FILE *file;
	char line[LINE_SIZE];
	long line_number;
	bool is_pattern;
	float mirror; /* the factor for an entry's image across the diagonal; 0 for none */
	struct entry *entries;
	size_t n_entries;
	size_t capacity;
};

static int fail_errno(struct matrix *matrix, int code)
{
	snprintf(matrix->error, sizeof(matrix->error), "%s", strerror(code));
	return -code;
}

static int fail(struct reader *reader, const char *why)
{
	if (ferror(reader->file))
		return fail_errno(reader->matrix, errno ? errno : EIO);
	snprintf(reader->matrix->error, sizeof(reader->matrix->error), "line %ld: %s",
	         reader->line_number, why);
	return -EINVAL;
}

static bool is_blank(const char *text)
{
	return text[strspn(text, BLANKS)] == '\0';
}

static void skip_rest_of_line(FILE *file)
{
	for (int c = 0; c != '\n' && c != EOF;)
		c = fgetc(file);
}

/* The next line with data. One that is too long comes back empty, which no caller accepts. */
static bool next_line(struct reader *reader)
{
	while (fgets(reader->line, sizeof(reader->line), reader->file)) {
		bool is_cut = !strchr(reader->line, '\n') && !feof(reader->file);
		bool is_comment = reader->line[strspn(reader->line, BLANKS)] == '%';

		reader->line_number++;
		if (is_cut && is_comment)
			skip_rest_of_line(reader->file);
		else if (is_cut)
			reader->line[0] = '\0';
		if (!is_comment && (is_cut || !is_blank(reader->line)))
			return true;
	}
	return false;
}

/* Whether the line is so many finite numbers, of which the first `n_whole` are whole. */
static bool parse_numbers(char *text, int n, int n_whole, double *ret)
{
	/* Fortran writes 1.5D+00. */
	for (char *exponent = text; (exponent = strpbrk(exponent, "dD"));)
		*exponent = 'e';

	for (int i = 0; i < n; i++) {
		char *end;

		ret[i] = strtod(text, &end);
		if (end == text || !strchr(BLANKS, *end) || !isfinite(ret[i]) ||
		    (i < n_whole && ret[i] != floor(ret[i])))
			return false;
		text = end;
	}
	return is_blank(text);
}

static int read_banner(struct reader *reader)
{
	char words[5][32];
	const char *text = fgets(reader->line, sizeof(reader->line), reader->file);

	reader->line_number = 1;
	if (text && strncmp(text, "\xef\xbb\xbf", 3) == 0)
		text += 3;
	if (!text ||
	    sscanf(text, "%31s %31s %31s %31s %31s", words[0], words[1], words[2], words[3],
	           words[4]) != 5 ||
	    strcasecmp(words[0] + strspn(words[0], "%"), "MatrixMarket") != 0 ||
	    strcasecmp(words[1], "matrix") != 0)
		return fail(
			reader,
			"expected '%%MatrixMarket matrix coordinate real general' or the like; unpack a compressed file, and save UTF-16 as UTF-8");
	if (strcasecmp(words[2], "coordinate") != 0)
		return fail(reader, "the matrix is not sparse; save it in 'coordinate' format");

	reader->is_pattern = strcasecmp(words[3], "pattern") == 0;
	if (!reader->is_pattern && strcasecmp(words[3], "real") != 0 &&
	    strcasecmp(words[3], "double") != 0 && strcasecmp(words[3], "integer") != 0)
		return fail(reader, "the values must be 'real', 'integer' or 'pattern'");

	if (strcasecmp(words[4], "symmetric") == 0)
		reader->mirror = 1;
	else if (strcasecmp(words[4], "skew-symmetric") == 0)
		reader->mirror = -1;
	else if (strcasecmp(words[4], "general") != 0)
		return fail(reader, "it must be 'general', 'symmetric' or 'skew-symmetric'");
	return 0;
}

/* Returns the number of entries that follow. */
static int read_size(struct reader *reader)
{
	double size[3];

	if (!next_line(reader) || !parse_numbers(reader->line, 3, 3, size) || size[0] < 1 ||
	    size[1] < 1 || size[2] < 0)
		return fail(reader, "expected the numbers of rows, columns and entries");
	if (fmax(fmax(size[0], size[1]), size[2]) > MATRIX_SIZE_MAX)
		return fail(reader,
		            "over 100 million rows, columns or entries; take a smaller matrix");
	if (reader->mirror != 0 && size[0] != size[1])
		return fail(reader, "a symmetric matrix must be square");

	reader->matrix->n_rows = (int)size[0];
	reader->matrix->n_columns = (int)size[1];
	return (int)size[2];
}

static int add_entry(struct reader *reader, int row, int column, float value)
{
	if (reader->n_entries == reader->capacity) {
		size_t capacity = 2 * reader->capacity + 1024;
		struct entry *entries = realloc(reader->entries, capacity * sizeof(*entries));

		if (!entries)
			return fail_errno(reader->matrix, ENOMEM);
		reader->entries = entries;
		reader->capacity = capacity;
	}
	reader->entries[reader->n_entries++] = (struct entry){ row, column, value };
	return 0;
}

static int read_entry(struct reader *reader)
{
	double at[3] = { [2] = 1 };
	int r;

	if (!next_line(reader))
		return fail(reader, "the file ends before its last entry; was it cut short?");
	if (!parse_numbers(reader->line, reader->is_pattern ? 2 : 3, 2, at))
		return fail(reader, reader->is_pattern
		                            ? "expected a row and a column"
		                            : "expected a row, a column and a value such as 1.5");
	if (at[0] < 1 || at[0] > reader->matrix->n_rows || at[1] < 1 ||
	    at[1] > reader->matrix->n_columns)
		return fail(reader, "the entry lies outside the matrix; indexes count from 1");
	if (fabs(at[2]) > FLT_MAX)
		return fail(reader, "the value is too large for a float; scale the matrix");

	r = add_entry(reader, (int)at[0] - 1, (int)at[1] - 1, (float)at[2]);
	if (r < 0 || reader->mirror == 0 || at[0] == at[1])
		return r;
	return add_entry(reader, (int)at[1] - 1, (int)at[0] - 1, reader->mirror * (float)at[2]);
}

static int sort_into_rows(const struct reader *reader)
{
	struct matrix *matrix = reader->matrix;

	matrix->starts = calloc(matrix->n_rows + 1, sizeof(int));
	matrix->lengths = calloc(matrix->n_rows, sizeof(uint32_t));
	matrix->columns = calloc(reader->n_entries + 1, sizeof(int));
	matrix->values = calloc(reader->n_entries + 1, sizeof(float));
	if (!matrix->starts || !matrix->lengths || !matrix->columns || !matrix->values)
		return fail_errno(matrix, ENOMEM);

	for (size_t i = 0; i < reader->n_entries; i++)
		matrix->starts[reader->entries[i].row + 1]++;
	for (int row = 0; row < matrix->n_rows; row++)
		matrix->starts[row + 1] += matrix->starts[row];
	for (size_t i = 0; i < reader->n_entries; i++) {
		const struct entry *entry = &reader->entries[i];
		size_t place = matrix->starts[entry->row] + matrix->lengths[entry->row]++;

		matrix->columns[place] = entry->column;
		matrix->values[place] = entry->value;
	}
	return 0;
}

static int read_all(struct reader *reader)
{
	int r = read_banner(reader), n = r < 0 ? r : read_size(reader);

	if (n < 0)
		return n;
	while (n-- > 0)
		if ((r = read_entry(reader)) < 0)
			return r;
	if (next_line(reader))
		return fail(reader, "more entries than the line of sizes says; correct that");
	return sort_into_rows(reader);
}

int matrix_read(struct matrix *matrix, const char *path)
{
	struct reader reader = { .matrix = matrix, .file = fopen(path, "re") };
	int r;

	if (!reader.file)
		return fail_errno(matrix, errno);

	r = read_all(&reader);
	fclose(reader.file);
	free(reader.entries);
	return r;
}

int matrix_invent(struct matrix *matrix, int n_rows)
{
	struct reader reader = { .matrix = matrix };
	unsigned short seed[3] = { 1, 2, 3 };
	int r = 0;

	matrix->n_rows = matrix->n_columns = n_rows;
	for (int row = 0; row < n_rows && r == 0; row++) {
		int length =
			(int)fmin(2 * pow(1 - erand48(seed), -1 / TAIL_EXPONENT), n_rows / 8.0);

		while (length-- > 0 && r == 0) {
			int column = (int)(erand48(seed) * n_rows);

			r = add_entry(&reader, row, column, (float)erand48(seed));
		}
	}
	if (r == 0)
		r = sort_into_rows(&reader);
	free(reader.entries);
	return r;
}

void matrix_done(struct matrix *matrix)
{
	free(matrix->starts);
	free(matrix->lengths);
	free(matrix->columns);
	free(matrix->values);
}
