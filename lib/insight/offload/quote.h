/* SPDX-License-Identifier: MIT */
#pragma once

/* What a phase would cost on a device, and how best to share it with the host. */

#include "insight/forecast/machine.h"
#include "insight/offload/traits.h"

/* A choice that is within this factor of the best is as good. */
#define VERDICT_TOLERANCE 1.05

enum offload_verdict {
	VERDICT_CPU,
	VERDICT_GPU,
	VERDICT_BOTH,
	VERDICTS,
};

extern const char *const verdict_names[VERDICTS];

/* As `phasectl calibrate` measures it. Rates are of the whole device. */
struct accelerator {
	char name[128];
	bool is_cpu;
	bool shares_memory;
	double units;
	double memory_bytes;
	double launch_ns;
	double scalar_flops_per_ns;
	double vector_flops_per_ns;
	double bytes_per_ns;
	double transfer_bytes_per_ns;
};

/* For the whole of the phase. */
struct quote {
	double host_ns;
	double device_ns; /* of its work, without what follows */
	double transfer_ns;
	double launches_ns;
	double bus_ns; /* the least for the two together, where they share memory or cores */
};

/* For traits without an obstacle. It also sets their TRAIT_PRICE. */
struct quote quote_price(struct traits *traits, const struct machine *machine,
                         const struct accelerator *device);

/* With a share of the work on the device. */
double quote_ns(const struct quote *quote, double share);

/* The device's share under a verdict. For `both`, it is that at which they finish together. */
double quote_share(const struct quote *quote, enum offload_verdict verdict);

/* From the times under each. Both are worth the trouble only if clearly faster than either. */
enum offload_verdict verdict_choose(const double ns[VERDICTS]);

/* By the prices alone. */
enum offload_verdict quote_verdict(const struct quote *quote);
