/* SPDX-License-Identifier: MIT */
#pragma once

/* Reads the program's own count of a level, which gives its total and the steps between bursts. */

#include "analysis/loop/count.h"
#include "analysis/loop/level.h"

/* For each tick. It reads only as often as there is something to learn. */
void reading_tick(struct level *level, bool main, struct image *image, struct reporter *reporter,
                  pid_t tid, struct instant now);
