/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Past jobs, as digests: those in the daemon's history, and the Slurm jobs whose folders are in
 * the current one. All the tasks of a Slurm job count as one.
 */

#include "cli.h"
#include "util/error.h"
#include <jansson.h>

/*
 * An array, the oldest first, or NULL when out of memory. `absence` says why the daemon has no
 * history, or is empty.
 */
json_t *past_list(const struct cli *cli, struct error *absence);

/* Whether a word can name one: "last", a Slurm job's id, or a job's id or its beginning. */
bool past_is_name(const char *word);

/* Borrows from the list. -ENOENT for none, -ENOTUNIQ for several. */
int past_find(json_t *list, const char *name, json_t **ret);

/* A key's value: NULL, and NaN, where it has none. */
const char *past_text(json_t *job, const char *key);
double past_number(json_t *job, const char *key);
