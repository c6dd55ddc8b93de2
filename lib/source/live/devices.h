/* SPDX-License-Identifier: MIT */
#pragma once

/* How busy a job's processes keep their GPUs: from DRM's fdinfo, or else from NVML. */

#include "source/live/intake.h"
#include "util/map.h"

struct devices {
	struct intake *intake;
	struct map users; /* by pid */
	uint64_t next_ns;

	int nvml_fd;
	uint64_t nvml_heard_ns; /* 0 until NVML has been asked for */
	enum device_fault nvml_fault;
};

void devices_init(struct devices *devices, struct intake *intake);
void devices_done(struct devices *devices);

/* The process is read from now on, until it is gone. */
void devices_add(struct devices *devices, pid_t pid);

/* Queues a RECORD_DEVICE for each, when that is due. */
void devices_read(struct devices *devices, uint64_t now_ns);
