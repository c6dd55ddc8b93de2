/* SPDX-License-Identifier: MIT */
#pragma once

/* A sysfs tree for each CPU, and a stand-in for the kernel that refuses what its drivers refuse. */

#include "kernel/pmu/choose.h"

enum fake_cpu {
	FAKE_VIRTUAL,
	FAKE_SKYLAKE,
	FAKE_ICE_LAKE,
	FAKE_SAPPHIRE_RAPIDS,
	FAKE_ALDER_LAKE,
	FAKE_ZEN_3,
	FAKE_ZEN_4,
};

struct fake {
	enum fake_cpu cpu;
	struct job_options options;
	bool allow_system_wide;

	int paranoid;
	const char *nohz_full; /* what that file holds */
	bool ibs_needs_cpu;
	size_t group_size_max;
	int stack_error; /* what opening each of these gives */
	int branch_error;
	int store_error;
	int hardware_error;

	struct trial trial;
};

int fake_choose(struct fake *fake, struct pmu_plan *ret, struct error *error);
