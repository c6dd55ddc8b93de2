/* SPDX-License-Identifier: MIT */
#pragma once

/* All that phased needs to know of one machine instruction. It holds at any address. */

#include "arch/flow.h"
#include "arch/plan.h"

/* In its steps, PLAN_IP stands for the instruction's own address. */
struct instruction {
	uint8_t size;
	uint8_t flow;
	uint32_t written;      /* a bit for each general register that it changes */
	int32_t target;        /* from its own address */
	uint32_t vectors_read; /* a bit for each vector register */
	uint32_t vectors_written;
	uint32_t factors; /* those that it multiplies */
	struct instruction_mix mix;
	uint8_t flops; /* on all lanes; a fused multiply-add is two */
	bool pauses : 1;
	bool loads : 1;    /* it only copies its one access into registers */
	bool computes : 1; /* `arithmetic` says what it does to one register, after its accesses */
	uint8_t n_accesses;
	struct plan_step arithmetic;
	struct plan_step accesses[2]; /* those whose address follows from general registers */
};

/* Fails on an invalid or cut instruction. */
bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *ret);

/* An instruction's part in the flow of control, which is several times quicker to decode. */
struct passage {
	uint8_t size;
	uint8_t flow;
	bool pads : 1;
	bool pops : 1; /* it gives back part of the stack frame */
	int32_t target;
};

bool instruction_passage(const uint8_t *bytes, size_t size, struct passage *ret);

/* Quick answers from bytes alone: whether any of them may pause, and the first copy or fill memory.
 */
bool instruction_may_pause(const uint8_t *bytes, size_t size);
bool instruction_copies(const uint8_t *bytes, size_t size);
