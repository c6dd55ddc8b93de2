/* SPDX-License-Identifier: MIT */
#pragma once

/* What a machine says about its PMUs. Whether they work is found out only by trying them. */

#include "util/error.h"

/* Arrow Lake has three kinds of core. */
#define MACHINE_CORES_MAX 3

#define MACHINE_SYSFS "/sys/bus/event_source/devices"
#define MACHINE_NOHZ_FULL "/sys/devices/system/cpu/nohz_full"

/* The part of a perf_event_attr that says what to count. */
struct encoding {
	bool known;
	uint32_t type;
	uint64_t config[3];
	bool exclude_user;
	bool exclude_kernel;
};

/* clang-format off */
#define ENCODING_GENERIC(kind, event) { .known = true, .type = (kind), .config = { (event) } }
/* clang-format on */

/* The PMU of one kind of core. */
struct core_pmu {
	uint32_t type;
	bool branch_stack;
	struct encoding brs; /* the one event that Zen 3's branch stack works with */
	struct encoding loads;
	struct encoding loads_aux;
	struct encoding stores;
};

struct pmu_machine {
	struct core_pmu cores[MACHINE_CORES_MAX]; /* in order of type */
	size_t n_cores;
	struct encoding conditional_branches;
	struct encoding ibs;
	struct encoding ibs_filtered; /* with swfilt, which lets it leave out the kernel */
	bool tickless;                /* some CPUs are nohz_full */
};

/* Reads a tree like MACHINE_SYSFS, and asks libpfm4. What cannot be read counts as absent. */
void pmu_machine_read(const char *sysfs, struct pmu_machine *ret);

/* Reads a file like MACHINE_NOHZ_FULL. */
bool pmu_machine_is_tickless(const char *path);

/* Looks up any event that libpfm4 knows, hardware or software. */
int encoding_from_name(const char *name, struct encoding *ret, struct error *error);
