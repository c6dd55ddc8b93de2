/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/field.h"
#include "event/phase.h"

enum region_access {
	REGION_ACCESS_READ = 1,
	REGION_ACCESS_WRITE,
	REGION_ACCESS_READ_WRITE,
};

enum region_pattern {
	REGION_PATTERN_STREAM = 1,
	REGION_PATTERN_STRIDED,
	REGION_PATTERN_RANDOM,
};

enum region_motion {
	REGION_MOTION_FIXED = 1,
	REGION_MOTION_ROTATING,
	REGION_MOTION_SLIDING,
	REGION_MOTION_GROWING,
	REGION_MOTION_FRESH,
};

enum region_backing {
	REGION_BACKING_ANONYMOUS = 1,
	REGION_BACKING_HEAP,
	REGION_BACKING_STACK,
	REGION_BACKING_FILE,
};

/* What the hardware said of a region's sampled loads. Either may be NaN. */
struct event_region_loads {
	double latency_cycles; /* mean */
	double ram_share;      /* served by memory, not by a cache */
};

struct event_region {
	uint64_t region;
	uint64_t start;
	uint64_t end;
	double share;
	enum region_access access;
	enum region_pattern pattern;
	const uint64_t *phases;
	size_t n_phases;
	const char *name;
	enum region_motion motion;
	enum region_backing backing;
	double from; /* the part of the step that uses it, from 0 to 1 */
	double to;   /* less than `from` where that part lies across the boundary */
	const struct event_region_loads *loads;
};

struct event_extent {
	uint64_t offset;
	uint64_t bytes;
};

struct event_file {
	const char *path;
	const struct event_extent *ranges; /* in the order of reading */
	size_t n_ranges;
};

struct event_prediction {
	uint64_t loop;
	uint64_t index;
	uint64_t valid_for;
	uint64_t duration_ns;
	double coverage;        /* share of samples that gave an address */
	const uint64_t *phases; /* in the expected order */
	size_t n_phases;
	const struct event_region *regions;
	size_t n_regions;
	const struct event_file *files;
	size_t n_files;
};

/* How predictions did against the samples that followed. NaN before the first. */
struct event_score {
	double hit_rate;
	double baseline_hit_rate; /* of "the same as the last iteration" */
	uint64_t predicted_bytes; /* mean */
	uint64_t baseline_bytes;
};

extern const char *const region_access_names[];
extern const char *const region_pattern_names[];
extern const char *const region_motion_names[];
extern const char *const region_backing_names[];
extern const struct field event_region_fields[];
extern const struct field event_prediction_fields[];
extern const struct field event_score_fields[];

enum temperature {
	TEMPERATURE_HOT = 1,
	TEMPERATURE_PERIODIC,
	TEMPERATURE_COLD,
};

/* What one phase does with a range. */
struct event_use {
	uint64_t phase;
	enum region_access access;
	uint64_t bytes;         /* 0 where too few addresses were seen */
	double share;           /* of all sampled addresses */
	uint64_t traffic_bytes; /* in a step that uses it; 0 where unknown */
};

struct event_range {
	uint64_t start;
	uint64_t end;
	enum temperature temperature;
	uint64_t region; /* the one of the predictions that it is, or 0 */
	const char *name;
	enum region_backing backing;
	uint64_t resident_bytes;
	double huge_share;
	const uint64_t *nodes;
	size_t n_nodes;
	uint64_t period;     /* in steps; 0 unless it is periodic */
	uint64_t next_index; /* likewise */
	double sure;         /* NaN unless it is cold */
	const struct event_use *uses;
	size_t n_uses;
};

struct event_memory {
	uint64_t loop;
	uint64_t index;
	uint64_t addresses; /* that it rests on */
	const struct event_range *regions;
	size_t n_regions;
};

extern const char *const temperature_names[];
extern const struct field event_memory_fields[];
