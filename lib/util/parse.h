/* SPDX-License-Identifier: MIT */
#pragma once

/* Quantities as a person types them, blanks around them allowed. Each returns 0 or -EINVAL. */

#include <stdint.h>
#include <time.h>

/* A finite decimal number: "2.5", "-1e3". */
int parse_real(const char *text, double *ret);

/* The same with groups of digits or a multiple: "1,000", "1_000", "1.5k", "256M", "4 GiB". */
int parse_quantity(const char *text, double *ret);

/* A whole quantity up to 2^53: "100000", "100,000", "100k", "1e5". */
int parse_count(const char *text, uint64_t *ret);

/* "1", "1%" and "1 %" all give 0.01. */
int parse_percent(const char *text, double *ret_fraction);

/* "90", "90s", "1.5 h", "1h30m", "250ms", or as Slurm prints it: "MM:SS", "[D-]HH:MM:SS". */
int parse_duration(const char *text, double *ret_ns);

/*
 * The time that is left: a duration, or as squeue prints it, a local time "2027-01-31T18:00:00" or
 * a word for no limit, which gives infinity. A time that has passed gives 0.
 */
int parse_time_left(const char *text, time_t now, double *ret_ns);
