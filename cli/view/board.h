/* SPDX-License-Identifier: MIT */
#pragma once

/* What `top` shows, as lines of text. It knows nothing of the terminal. */

#include "insight/run.h"
#include "view/text.h"

enum board_style {
	BOARD_PLAIN,
	BOARD_DIM,
	BOARD_WARNING,
	BOARD_ALARM,
};

struct board_line {
	const struct run_job *job;
	bool is_row; /* the job's first line */
	enum board_style style;
	struct phrase phrase;
};

/* Start from zeros. */
struct board {
	struct board_line *lines;
	size_t n_lines;
	size_t capacity;
	bool bars;   /* draw the progress, for a terminal */
	bool failed; /* out of memory */
};

void board_done(struct board *board);

struct phrase board_heading(int columns);

/* Adds a job's row and note, and if it is `open` its ranks and phases. */
void board_add_job(struct board *board, const struct run *run, const struct run_job *job, bool open,
                   int columns);

/* The same as JSON, or NULL when out of memory. */
struct json_t *board_job_to_json(const struct run *run, const struct run_job *job);
