/* SPDX-License-Identifier: MIT */
#pragma once

/* What a machine charges for work, as `phasectl calibrate` measures it. Rates are of one core. */

#include "util/macro.h"

#define MACHINE_CACHES_MAX 4
#define MACHINE_SWEEPS_MAX 32

struct machine {
	char cpu[128];
	double cores;
	double memory_bytes;
	double scalar_flops_per_ns;
	double vector_flops_per_ns;
	double page_bytes;
	double fault_ns;
	double shared_bytes_per_ns; /* from memory, to all cores together */
	double message_ns;          /* both NaN unless it was measured under mpirun */
	double message_bytes_per_ns;

	double cache_bytes[MACHINE_CACHES_MAX]; /* from the first level on; the last is shared */
	size_t n_caches;

	/* Over arrays of growing size. */
	struct machine_sweep {
		double bytes;
		double bytes_per_ns;
		double latency_ns;
	} sweeps[MACHINE_SWEEPS_MAX];
	size_t n_sweeps;
};

/* Between the measured sizes. */
struct machine_sweep machine_sweep_at(const struct machine *machine, double bytes);

/* For one byte of an array that each of so many threads goes over again and again. */
double machine_sweep_ns(const struct machine *machine, double bytes, double threads);

/* The same for a real working set, some of which is used again long before all has been. */
double machine_byte_ns(const struct machine *machine, double bytes, double threads);
