/* SPDX-License-Identifier: MIT */
#pragma once

/* All that phased needs to know of one machine instruction. It holds at any address. */

#include "arch/plan.h"

enum flow {
	FLOW_NEXT,
	FLOW_JUMP,   /* to `target` */
	FLOW_BRANCH, /* there or to the next */
	FLOW_CALL,
	FLOW_SYSCALL,
	FLOW_AWAY,     /* a return or a trap */
	FLOW_INDIRECT, /* a jump to a computed address; in struct instruction, FLOW_AWAY */
};

/* In its steps, PLAN_IP stands for the instruction's own address. */
struct instruction {
	uint8_t size;
	uint8_t flow;
	uint16_t written;      /* a bit for each general register that it changes */
	int32_t target;        /* from its own address */
	uint32_t vectors_read; /* a bit for each vector register */
	uint32_t vectors_written;
	uint32_t factors; /* those that it multiplies */
	struct instruction_mix mix;
	bool pauses : 1;
	bool loads : 1;    /* it only copies its one access into a register */
	bool computes : 1; /* `arithmetic` says what it does */
	uint8_t n_accesses;
	struct plan_step arithmetic;
	struct plan_step accesses[2]; /* those whose address follows from general registers */
};

/* Fails on an invalid or cut instruction, and always in a build without a decoder. */
bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *ret);

/* An instruction's part in the flow of control, which is several times quicker to decode. */
struct transfer {
	uint8_t size;
	uint8_t flow;
	bool pads : 1;
	bool pops : 1; /* it gives back part of the stack frame */
	int32_t target;
};

bool instruction_transfer(const uint8_t *bytes, size_t size, struct transfer *ret);
