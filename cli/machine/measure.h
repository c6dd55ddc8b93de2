/* SPDX-License-Identifier: MIT */
#pragma once

#include "insight/forecast/machine.h"
#include "util/error.h"

/* In one round of the kernels of that name. */
#define KERNEL_SCALAR_FLOPS 16
#define KERNEL_VECTOR_FLOPS 128

/* All but the figures for messages, in about ten seconds. */
int machine_measure(struct machine *ret, struct error *error);

/*
 * Under mpirun or srun, measures those between the first and the last rank. Returns whether this is
 * the first rank or the only process, or else a negative errno.
 */
int machine_measure_messages(double *ret_ns, double *ret_bytes_per_ns, struct error *error);
