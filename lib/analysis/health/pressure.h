/* SPDX-License-Identifier: MIT */
#pragma once

/* Tells when a neighbour slows one process down. Emits `pressure` events. */

#include "model/step.h"

struct pressure;

struct pressure *pressure_new(const struct event_sink *sink);
void pressure_free(struct pressure *pressure);
DEFINE_CLEANUP(struct pressure *, pressure_free);

/* Every step of the main loop, in order. It needs step->usage; `counters` may be NULL. */
void pressure_step(struct pressure *pressure, const struct step *step,
                   const struct event_phase_time *phases, size_t n_phases,
                   const struct event_counters *counters);

/* The main loop is lost: ends what has begun, and forgets the baseline. */
void pressure_reset(struct pressure *pressure);
