/* SPDX-License-Identifier: MIT */
#include "event/device.h"

const char *const device_source_names[] = {
	"unknown",
	[DEVICE_SOURCE_DRM] = "drm",
	[DEVICE_SOURCE_NVML] = "nvml",
	[DEVICE_SOURCE_CPU] = "cpu",
	NULL,
};

#define SELF struct event_device
const struct field event_device_fields[] = {
	FIELD(loop, ID),
	FIELD_NAMED(source, device_source_names),
	FIELD(busy, REAL),
	FIELD(memory_bytes, ID),
	FIELD(reason, STRING),
	FIELD(waits, REAL),
	FIELD_OBJECTS(where, event_frame_fields),
	{ 0 },
};
#undef SELF
