/* SPDX-License-Identifier: MIT */
#pragma once

/* What a process's code says about its frames, where unwind tables say nothing or may mislead. */

#include "target/space.h"

/* The rule at an instruction in a place. It may be wrong, as after a call that never returns. */
struct frame_rule calls_infer_rule(struct space *space, const struct place *place, uint64_t ip);

/* Whether a call ends at the address that may have led, also by tail calls, to the callee. */
bool calls_may_lead(struct space *space, uint64_t return_address, const struct function *callee);
