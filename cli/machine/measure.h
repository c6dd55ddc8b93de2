/* SPDX-License-Identifier: MIT */
#pragma once

#include "insight/forecast/machine.h"
#include "util/error.h"

/* All but the figures for messages, in about ten seconds. */
int machine_measure(struct machine *ret, struct error *error);

/*
 * Under mpirun or srun, measures those between the first and the last rank. Returns whether this is
 * the first rank or the only process, or else a negative errno.
 */
int machine_measure_messages(double *ret_ns, double *ret_bytes_per_ns, struct error *error);
