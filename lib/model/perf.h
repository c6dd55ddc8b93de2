/* SPDX-License-Identifier: MIT */
#pragma once

/* What those who open perf events and those who decode their records must agree on. */

#include "compat/linux.h"
#include "model/record.h"

enum perf_arch {
	PERF_ARCH_OTHER, /* 64 bits; its registers are not understood */
	PERF_ARCH_X86_64,
	PERF_ARCH_ARM64,
	PERF_ARCH_32_BIT,
};

/* PERF_USER_REGISTERS is the sample_regs_user that gives all that a record can hold. */
#if defined(__x86_64__)
#define PERF_ARCH_NATIVE PERF_ARCH_X86_64
#define PERF_USER_REGISTERS UINT64_C(0xff01ff)
#else
#define PERF_ARCH_NATIVE PERF_ARCH_ARM64
#define PERF_USER_REGISTERS UINT64_C(0x1ffffffff)
#endif

/* What an event's samples mean, beyond what its attributes tell. */
struct perf_meaning {
	bool memory_only; /* it samples loads or stores, not code */
	bool stores;      /* only those, which an E-core's data source may call loads */

	/*
	 * It covers only some CPUs. Its time enabled then includes the thread's time on the others,
	 * so its counts must not be scaled up as if it had been multiplexed.
	 */
	bool some_cpus;

	unsigned hidden_counters; /* so many values at the start of its group are no counters */
};

static inline bool perf_event_counts_time(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
	                                            attr->config == PERF_COUNT_SW_TASK_CLOCK);
}
