/* SPDX-License-Identifier: MIT */
#pragma once

/* From a phase's traits to a verdict and a split, by what the co-run suite showed of a device. */

#include "insight/offload/tree.h"

#define SWEEP_SHARES 21

/* A kernel of the suite. */
struct lesson {
	char kernel[32];
	struct traits traits;
	double sweep_ns[SWEEP_SHARES]; /* with 0%, 5% and so on of it on the device */
};

/* Between the measured shares. */
double lesson_ns(const struct lesson *lesson, double share);

/* The least time under each verdict. */
void lesson_times(const struct lesson *lesson, double ret_ns[VERDICTS]);

/* What makes code fare otherwise on a device than its price says. */
enum mark {
	MARK_ANY,
	MARK_VECTOR,  /* the driver may not use vectors where the host's compiler did */
	MARK_LIBRARY, /* it has its own sines and exponentials */
	MARKS,
};

struct advisor {
	const struct machine *machine;
	const struct accelerator *device;
	size_t n_lessons; /* with traits; without any, the prices decide */
	double threads;   /* of the host in those */
	struct decision_tree tree;

	struct correction {
		enum offload_verdict verdict; /* the tree's */
		bool marks[MARKS];
		double factor; /* by which the device's work took longer than its price, or NaN */
	} corrections[TREE_EXAMPLES_MAX];
};

/* Learns from at most TREE_EXAMPLES_MAX lessons, but for `left_out`, which may be NULL. */
void advisor_init(struct advisor *advisor, const struct machine *machine,
                  const struct accelerator *device, const struct lesson *lessons, size_t n,
                  const struct lesson *left_out);

struct offer {
	enum offload_verdict verdict;
	bool by_tree;
	bool is_too_large; /* for the device's memory, and only therefore on the host */
	bool is_resident;  /* it leaves its arrays on the device from step to step */
	double share;      /* on the device */
	double ns;
	struct quote quote;
};

/* A phase with an obstacle stays on the host. Any other gets its TRAIT_PRICE. */
struct offer advisor_offer(const struct advisor *advisor, struct traits *traits);
