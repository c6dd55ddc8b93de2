/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/space.h"

/*
 * Unwinds the stack copy of a sample that has registers. Returns whether the nearest frame outside
 * the system's libraries, or one on the way there, is a function that spins.
 */
bool unwind(struct space *space, const struct record_sample *sample, struct stack *ret);

/* The same, with each frame's registers. Those that no frame saved are the sample's. */
void unwind_registers(struct space *space, const struct record_sample *sample, struct stack *ret,
                      uint64_t (*ret_registers)[RECORD_REGISTERS]);

void unwind_blocked(struct space *space, const struct record_thread *thread, struct stack *ret);
