/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/space.h"

/* Gives meaning to a sample record. Returns whether it had a stack to fill in `ret_stack` from. */
bool resolve_sample(struct space *space, const struct record *record, struct sample *ret,
                    struct stack *ret_stack);

/* For a RECORD_THREAD of a thread that is off its core. It completes the record, too. */
void resolve_thread(struct space *space, struct record *record, struct sample *ret,
                    struct stack *ret_stack);
