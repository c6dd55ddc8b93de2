/* SPDX-License-Identifier: MIT */
#pragma once

#include "analysis/health/look.h"
#include "event/event.h"

/* Emits a `stack` for each set of threads that are in one place, and one at least. */
void stacks_emit(const struct look *look, uint64_t snapshot, const struct event_sink *sink);
