/* SPDX-License-Identifier: MIT */
#pragma once

/* A process that uses a GPU or its like. Emits `device`. */

#include "analysis/health/look.h"
#include "model/step.h"

struct device;

/* Whether a stack shows that its process is one. */
bool device_is_used(const struct frame *frames, size_t depth);

struct device *device_new(struct image *image);
void device_free(struct device *device);

/* The rest take NULL. `stack` may be NULL too. */
void device_sample(struct device *device, const struct sample *sample, const struct stack *stack,
                   pid_t leader);

/* Takes WAIT and DEVICE. */
void device_record(struct device *device, const struct record *record, pid_t leader);

/* The leading thread, at a moment that has nothing to do with what it does. */
void device_look(struct device *device, const struct sighting *leader);

/* Sets `device_ns` in the step's usage, which may be NULL. */
void device_step(struct device *device, const struct step *step, struct event_usage *usage);

/* The start of the function in which the leading thread waits most, or 0. */
uint64_t device_wait_entry(const struct device *device);

/* Unless it is the `last` chance, only as the steps' time doubles. `waits` may be NaN. */
void device_emit(struct device *device, double waits, bool last, const struct event_sink *sink);
