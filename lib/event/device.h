/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/loop.h"

enum device_source {
	DEVICE_SOURCE_DRM = 1,
	DEVICE_SOURCE_NVML,
	DEVICE_SOURCE_CPU, /* the runtime runs the kernels in threads of the process */
};

/* A process's use of its device, over the steps of a loop. */
struct event_device {
	uint64_t loop;
	enum device_source source;
	double busy; /* the share of the time; NaN without a source */
	uint64_t memory_bytes;
	const char *reason; /* why there is no source */
	double waits;       /* calls in a step of the function that it waits in most; or NaN */
	const struct event_frame *where; /* of such a wait */
	size_t n_where;
};

extern const char *const device_source_names[];
extern const struct field event_device_fields[];
