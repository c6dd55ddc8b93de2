/* SPDX-License-Identifier: MIT */
#pragma once

/* Machine files, as docs/forecast.md describes them. Those that return a status print their errors.
 */

#include "insight/forecast/machine.h"
#include <jansson.h>

/* Where this machine's is kept. The caller frees it; NULL without a home. */
char *machine_default_path(void);

json_t *machine_to_json(const struct machine *machine);

int machine_read(const char *path, struct machine *ret);

/* The same, and gives the whole object, for the keys of others. */
int machine_read_all(const char *path, struct machine *ret, json_t **ret_object);

/*
 * Writes an object from machine_to_json(), which may have got further keys. What an earlier file
 * for the same CPU has and it lacks is kept. NULL is the default path.
 */
int machine_write(const char *path, json_t *fresh);

/*
 * The kept figures for the CPU on which a log was written. If this machine has that CPU and none
 * are kept, it is measured now. Leaves `n_sweeps` 0 where neither is so.
 */
int machine_for_cpu(const char *cpu, struct machine *ret);

/* Says so. Returns EXIT_FAILURE. */
int machine_fail_foreign(const char *log, const char *cpu);
