/* SPDX-License-Identifier: MIT */
#pragma once

/* The detectors that watch over a process's main loop: stall, slowdown and pressure. */

#include "analysis/health/pressure.h"
#include "analysis/health/slowdown.h"
#include "analysis/health/stall.h"

struct alerts {
	struct stall *stall;
	struct slowdown *slowdown;
	struct pressure *pressure;
};

int alerts_init(struct alerts *alerts, const struct event_sink *sink);
void alerts_done(struct alerts *alerts);

void alerts_step(struct alerts *alerts, const struct step *step,
                 const struct event_iteration *iteration);
void alerts_loop_lost(struct alerts *alerts);
void alerts_loop_void(struct alerts *alerts);
