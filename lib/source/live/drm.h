/* SPDX-License-Identifier: MIT */
#pragma once

/* What DRM's drivers tell of a process in /proc/PID/fdinfo: Documentation/gpu/drm-usage-stats.rst.
 */

#include "util/macro.h"

#define DRM_ENGINES_MAX 32
#define DRM_CLIENTS_MAX 32

/* Sums over a process's clients. Start from zeros. */
struct drm_usage {
	struct drm_engine {
		uint64_t id;   /* of the device and the engine's name */
		uint64_t busy; /* in nanoseconds, or in cycles where there is a clock */
		uint64_t clock;
	} engines[DRM_ENGINES_MAX];
	size_t n_engines;
	uint64_t clients[DRM_CLIENTS_MAX];
	size_t n_clients;
	uint64_t memory_bytes;
};

/* Takes one descriptor's text, and cuts it up. A client that was added before is passed over. */
void drm_usage_add(struct drm_usage *usage, char *text);

/* Of the kind of engine that was busiest between two readings. One of several is enough to be busy.
 */
uint64_t drm_busy_ns(const struct drm_usage *before, const struct drm_usage *now, uint64_t span_ns);
