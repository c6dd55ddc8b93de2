/* SPDX-License-Identifier: MIT */
#pragma once

/* What plain `watch` shows: a status line for each live process, under a scroll of exceptions. */

#include "insight/run.h"

/* Start from zeros and set `terminal`. Elsewhere, status lines scroll too, but seldom. */
struct ticker {
	bool terminal;
	struct run run;
	struct ticker_row *rows;
	size_t n_rows;
	size_t capacity;
	size_t lines_drawn;
	bool drawn;
};

/* Forgets every process. The ticker can be used again. */
void ticker_done(struct ticker *ticker);

/* Both return 0 or -ENOMEM. An event that is only remembered serves the forecast, and is not shown.
 */
int ticker_remember(struct ticker *ticker, const struct event *event);
int ticker_take(struct ticker *ticker, const struct event *event);

/* Brings a terminal's status lines up to date, or takes them off the screen. */
void ticker_draw(struct ticker *ticker);
void ticker_erase(struct ticker *ticker);
