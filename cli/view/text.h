/* SPDX-License-Identifier: MIT */
#pragma once

/* Text for a terminal. Names from targets and logs are printed only through these. */

#include "util/format.h"
#include "util/macro.h"
#include <stdio.h>

#define TEXT_COLUMNS 80

struct phrase {
	char text[512];
};

/* Formats, and makes the result printable. */
struct phrase phrase_format(const char *format, ...) PRINTF(1, 2);

/* Printable, and cut with "..." if it is wider than `columns`. NULL counts as empty. */
struct phrase phrase_fit(const char *text, int columns);

/* The same, filled up with spaces. */
struct phrase phrase_pad(const char *text, int columns);

/* Prints `head` as it is, then `text` in lines that hang under its first word. */
void print_hanging(const char *head, const char *text);

/* "+1.20 ms", "-850 us", "+7.5%". */
struct formatted format_duration_change(double ns);
struct formatted format_percent_change(double fraction);

/* One character, as high as a share of the line. */
const char *text_level(double share);

/* Durations as bars that stand on zero: one column for each share of the steps, its slowest. */
struct run_step;
struct phrase phrase_sparkline(const struct run_step *steps, size_t n, int columns);

/* "[####------]", filled to a share of its width. */
struct phrase phrase_bar(double share, int columns);

/* Whether a person watches the output, on a screen that can be redrawn. */
bool text_is_terminal(FILE *file);

static inline const char *plural(uint64_t n)
{
	return n == 1 ? "" : "s";
}
