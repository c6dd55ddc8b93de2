/* SPDX-License-Identifier: MIT */
#pragma once

/* Stands for what `phasectl skeleton` puts into template.c, so that the linters can read that. */

#define RANKS 2
#define STEP_NS 1e6
#define TURNS_PER_STEP 1.0
#define TURNS 10
#define SHRINK 1.0
#define SWAY 0.0

static const struct rank ranks[RANKS] = { { 1, 1, 1, 1, 256, 0, 0 }, { 1, 1, 1, 1, 256, 0, 0 } };
static const struct link links[] = { { 0, 1, 1, 8 } };
static const struct collective collectives[] = { { BARRIER, 1, 0 } };
