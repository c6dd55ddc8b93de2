/* SPDX-License-Identifier: MIT */
#pragma once

/* The picker's decisions, without its clock and its socket. */

#include "costs.h"

struct race;

struct race *race_new(size_t n_variants);
void race_free(struct race *race);
DEFINE_CLEANUP(struct race *, race_free);

/* The variant for the next iteration. */
size_t race_current(const struct race *race);

/* That iteration took so long. */
void race_charge(struct race *race, double ns);

size_t race_winner(const struct race *race);
void race_restart(struct race *race);

/* What its races have shown. After loading those, resuming begins with the latest winner. */
struct costs *race_costs(struct race *race);
void race_resume(struct race *race);
