/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What races have shown: the cost of the variants, and the best of them, under each pressure that
 * has been met. Pressure is read off the variant that is running, as how long that now takes.
 */

#include "util/macro.h"

struct costs;

struct costs *costs_new(size_t n_variants);
void costs_free(struct costs *costs);
DEFINE_CLEANUP(struct costs *, costs_free);

/* A row has a cost in nanoseconds for each variant, and 0 for those that did not race. */
void costs_add(struct costs *costs, const double *row);

/* The row in which a variant took about so long, or NULL. */
const double *costs_find(const struct costs *costs, size_t variant, double ns);
const double *costs_latest(const struct costs *costs);
size_t costs_best(const struct costs *costs, const double *row);

int costs_load(struct costs *costs, const char *path);
int costs_save(const struct costs *costs, const char *path);
