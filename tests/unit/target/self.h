/* SPDX-License-Identifier: MIT */
#pragma once

/* The test process as its own target. */

#include "target/resolve.h"
#include <ucontext.h>

struct self {
	struct target_reader reader;
	struct catalog catalog;
	struct space *space;
	size_t maps_opened;
	bool deny_files;

	uint64_t registers[RECORD_REGISTERS];
	uint8_t stack_copy[16 * KIB];
	struct record record;
	struct sample sample;
	struct stack stack;
};

void self_init(struct self *self);
void self_done(struct self *self);

/* Sets `record` to a sample at the return from this call, with registers and a stack. */
void self_capture(struct self *self);
void self_capture_context(struct self *self, const ucontext_t *context);

/* Sets `sample` and `stack` from `record`. */
void self_resolve(struct self *self);

/* Resolves a sample at an address, with `registers` and no stack. */
const struct sample *self_sample_at(struct self *self, const void *code);
