/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Emits `slowdown` when a process's steps stay longer than they were, and again when they recover.
 */

#include "model/step.h"

struct slowdown;

struct slowdown *slowdown_new(const struct event_sink *sink);
void slowdown_free(struct slowdown *slowdown);

/* Every step of the main loop. */
void slowdown_step(struct slowdown *slowdown, const struct step *step);
