/* SPDX-License-Identifier: MIT */
#pragma once

/* Cheap guesses at the period of a window. */

#include "analysis/loop/sampled/history.h"

#define PERIODS_MAX 4

/* The likeliest periods in a range of CPU time, longest first. Returns their number. */
size_t periods_guess(const struct window *window, double shortest_ns, double longest_ns,
                     double ret_ns[PERIODS_MAX]);
