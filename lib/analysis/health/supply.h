/* SPDX-License-Identifier: MIT */
#pragma once

/* What the other threads and processes do while a process's steps are blocked, over many looks. */

#include "analysis/health/look.h"
#include "event/event.h"

struct supply;

struct supply *supply_new(void);
void supply_free(struct supply *supply);

/* Emits `supply` at times. Returns false if the process has nobody that it could wait for. */
bool supply_look(struct supply *supply, const struct look *look, pid_t pid,
                 const struct event_sink *sink);

/* Emits one unless there is nothing new. `supply` may be NULL. */
void supply_flush(struct supply *supply, const struct event_sink *sink);
