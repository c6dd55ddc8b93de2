/* SPDX-License-Identifier: MIT */
#include "event/memory.h"

const char *const region_access_names[] = {
	"unknown",
	[REGION_ACCESS_READ] = "read",
	[REGION_ACCESS_WRITE] = "write",
	[REGION_ACCESS_READ_WRITE] = "read-write",
	NULL,
};

const char *const region_pattern_names[] = {
	"unknown",
	[REGION_PATTERN_STREAM] = "stream",
	[REGION_PATTERN_STRIDED] = "strided",
	[REGION_PATTERN_RANDOM] = "random",
	NULL,
};

const char *const region_motion_names[] = {
	"unknown",
	[REGION_MOTION_FIXED] = "fixed",
	[REGION_MOTION_ROTATING] = "rotating",
	[REGION_MOTION_SLIDING] = "sliding",
	[REGION_MOTION_GROWING] = "growing",
	[REGION_MOTION_FRESH] = "fresh",
	NULL,
};

const char *const region_backing_names[] = {
	"unknown",
	[REGION_BACKING_ANONYMOUS] = "anonymous",
	[REGION_BACKING_HEAP] = "heap",
	[REGION_BACKING_STACK] = "stack",
	[REGION_BACKING_FILE] = "file",
	NULL,
};

#define SELF struct event_region_loads
static const struct field event_region_loads_fields[] = {
	FIELD(latency_cycles, REAL),
	FIELD(ram_share, REAL),
	{ 0 },
};
#undef SELF

#define SELF struct event_region
const struct field event_region_fields[] = {
	FIELD(region, ID),
	FIELD(start, HEX),
	FIELD(end, HEX),
	FIELD(share, REAL),
	FIELD_NAMED(access, region_access_names),
	FIELD_NAMED(pattern, region_pattern_names),
	FIELD_VALUES(phases, ID),
	FIELD(name, STRING),
	FIELD_NAMED(motion, region_motion_names),
	FIELD_NAMED(backing, region_backing_names),
	FIELD(from, REAL),
	FIELD(to, REAL),
	FIELD_STRUCT(loads, OBJECT, event_region_loads_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_extent
static const struct field event_extent_fields[] = {
	FIELD(offset, COUNT),
	FIELD(bytes, COUNT),
	{ 0 },
};
#undef SELF

#define SELF struct event_file
static const struct field event_file_fields[] = {
	FIELD(path, STRING),
	FIELD_OBJECTS(ranges, event_extent_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_prediction
const struct field event_prediction_fields[] = {
	FIELD(loop, ID),
	FIELD(index, COUNT),
	FIELD(valid_for, COUNT),
	FIELD(duration_ns, COUNT),
	FIELD(coverage, REAL),
	FIELD_VALUES(phases, ID),
	FIELD_OBJECTS(regions, event_region_fields),
	FIELD_OBJECTS(files, event_file_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_score
const struct field event_score_fields[] = {
	FIELD(hit_rate, REAL),
	FIELD(baseline_hit_rate, REAL),
	FIELD(predicted_bytes, COUNT),
	FIELD(baseline_bytes, COUNT),
	{ 0 },
};
#undef SELF

const char *const temperature_names[] = {
	"unknown",
	[TEMPERATURE_HOT] = "hot",
	[TEMPERATURE_PERIODIC] = "periodic",
	[TEMPERATURE_COLD] = "cold",
	NULL,
};

#define SELF struct event_use
static const struct field event_use_fields[] = {
	FIELD(phase, ID),         FIELD_NAMED(access, region_access_names),
	FIELD(bytes, ID),         FIELD(share, REAL),
	FIELD(traffic_bytes, ID), { 0 },
};
#undef SELF

#define SELF struct event_range
static const struct field event_range_fields[] = {
	FIELD(start, HEX),
	FIELD(end, HEX),
	FIELD_NAMED(temperature, temperature_names),
	FIELD(region, ID),
	FIELD(name, STRING),
	FIELD_NAMED(backing, region_backing_names),
	FIELD(resident_bytes, COUNT),
	FIELD(huge_share, REAL),
	FIELD_VALUES(nodes, COUNT),
	FIELD(period, ID),
	FIELD(next_index, ID),
	FIELD(sure, REAL),
	FIELD_OBJECTS(uses, event_use_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_memory
const struct field event_memory_fields[] = {
	FIELD(loop, ID),
	FIELD(index, COUNT),
	FIELD(addresses, COUNT),
	FIELD_OBJECTS(regions, event_range_fields),
	{ 0 },
};
#undef SELF
