/* SPDX-License-Identifier: MIT */
#pragma once

/* Cheap guesses at the period of a window, for the ring to try. */

#include "analysis/loop/sampled/history.h"

#define PERIODS_MAX 6

struct guess {
	double period_ns;
	double height; /* of its peak */
	bool faint;    /* next to the highest peak */
};

/* Leaves out the start of a window where that ran other code than its end, as a set-up does. */
struct window window_steady(const struct window *window);

/* The most likely periods in a range of CPU time, longest first. Returns their number. */
size_t periods_guess(const struct window *window, double shortest_ns, double longest_ns,
                     struct guess ret[PERIODS_MAX]);
