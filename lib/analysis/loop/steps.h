/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Makes the boundaries of a counted level, and hands them to its line. Each hit is one. Where hits
 * come in bursts, the program's counter tells how many rounds lay between, or else their pace does.
 */

#include "analysis/loop/count.h"
#include "analysis/loop/level.h"

/* Begins afresh, at the first hit that is kept and later than a time. */
void steps_begin(struct level *level, uint64_t after_ns);

/* The time of the next hit that has not been handed on, or 0. */
uint64_t steps_next_ns(const struct level *level);

void steps_from_hits(struct level *level, struct reporter *reporter);

/* `progress` held at `at`, and may be NULL where it could not be read. */
void steps_from_counter(struct level *level, struct reporter *reporter,
                        const struct progress *progress, struct instant at);

void steps_sleep(struct level *level, uint64_t blocked_ns);

/* Another loop begins at that time, which ends this one's round. */
void steps_hand_over(struct level *level, struct reporter *reporter, uint64_t time_ns);

/* The loop is over. If that was during a break, it ran for as long as anything shows. */
void steps_end(struct level *level, struct reporter *reporter);
