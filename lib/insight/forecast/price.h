/* SPDX-License-Identifier: MIT */
#pragma once

/* From a step's counts to its time on a machine. */

#include "insight/forecast/laws.h"
#include "insight/forecast/machine.h"

enum charge {
	CHARGE_ARITHMETIC, /* all that goes with the speed of a core */
	CHARGE_MEMORY,
	CHARGE_FAULTS,
	CHARGE_MESSAGES,
	CHARGE_WAITING,
	CHARGES,
};

extern const char *const charge_names[CHARGES];

struct bill {
	double ns[CHARGES];
	double total_ns;
	double doubt; /* a deviation of the total's logarithm */
};

struct tariff {
	const struct laws *laws;
	const struct machine *base; /* on which the runs were made */
	double error;               /* root mean square, held out and relative */

	/* What the runs have shown, as factors on the machine's prices. */
	double memory;
	double messages;
	double refaults;

	double loops; /* a factor on the time of the counted loops; 0 where `arithmetic` stands in
	               */
	double fixed_ns;
	double vector_share;
	double imbalance; /* waiting for each of the busy time, and each doubling of the threads */
	struct ranking arithmetic;
	struct ranking faults;
	struct ranking blocked;
	struct ranking waits; /* in place of `imbalance` */
};

/* Returns 0 or -ENOMEM. */
int tariff_fit(struct tariff *tariff, const struct laws *laws, const struct machine *base);

/* Why it cannot price the runs on a machine, or NULL. */
const char *tariff_obstacle(const struct tariff *tariff, const struct machine *machine);

struct bill tariff_price(const struct tariff *tariff, const struct machine *machine,
                         const double x[FORMULA_VARIABLES]);

/* Where a step outgrows something. The first ones are the machine's caches. */
enum {
	LIMIT_ALLOCATOR = MACHINE_CACHES_MAX,
	LIMIT_MEMORY,
	LIMITS,
};

bool limit_is_passed(const struct laws *laws, const struct machine *machine, unsigned limit,
                     const double x[FORMULA_VARIABLES]);

/* The value of one variable above which that is so; NaN if none within reason. */
double limit_find(const struct laws *laws, const struct machine *machine, unsigned limit,
                  const double x[FORMULA_VARIABLES], size_t variable);
