/* SPDX-License-Identifier: MIT */
#include "arch/instruction.h"
#include "arch/arm64/a64.h"

_Static_assert(A64_SP == RECORD_REGISTER_SP && (int)A64_ZERO == PLAN_ZERO && (int)A64_PC == PLAN_IP,
               "a plan numbers registers as the decoder does");

/* A step scales by a byte. */
#define SHIFT_MAX 7

static bool set_operands(struct plan_step *step, uint8_t x, const struct a64_offset *y)
{
	step->a = x;
	step->b = y->index;
	step->scale = 1U << MIN(y->shift, SHIFT_MAX);
	step->extension = y->extend;
	step->constant = y->constant;
	return y->shift <= SHIFT_MAX;
}

/* SVE has 0010 in bits 28 to 25. Elsewhere bit 30 says whether all of a register is used. */
static uint8_t count_flops(const uint8_t *bytes, struct instruction_mix mix)
{
	unsigned width = (bytes[3] & 0x1e) == 0x04 ? A64_VECTOR_BYTES : bytes[3] & 0x40 ? 16 : 8;
	unsigned lanes = mix.vector ? width / (mix.singles ? 4 : 8) : mix.scalar;

	return lanes * MAX(mix.multiplies + mix.adds, 1);
}

bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *ret)
{
	const struct a64_operation *operation;
	const struct a64_access *access;
	struct a64 a64;

	if (!a64_decode(bytes, size, &a64))
		return false;

	operation = &a64.operation;
	access = &a64.access;
	*ret = (struct instruction){
		.size = A64_SIZE,
		.flow = a64.flow == FLOW_INDIRECT ? FLOW_AWAY : a64.flow,
		.written = a64.written,
		.target = a64.target,
		.vectors_read = a64.vectors_read,
		.vectors_written = a64.vectors_written,
		.factors = a64.factors,
		.mix = a64.mix,
		.flops = count_flops(bytes, a64.mix),
		.pauses = a64.pauses,
		.loads = access->read && access->n_registers > 0,
		.arithmetic = { .operation = operation->operation,
		                .result = operation->result,
		                .size = operation->narrow ? 4 : 8 },
		.accesses = { { .operation = PLAN_ACCESS,
		                .size = access->size,
		                .read = access->read,
		                .write = access->write } },
	};
	ret->computes = operation->known && operation->result != A64_ZERO &&
	                set_operands(&ret->arithmetic, operation->x, &operation->y);
	ret->n_accesses =
		access->known && set_operands(ret->accesses, access->base, &access->offset);
	return true;
}

bool instruction_passage(const uint8_t *bytes, size_t size, struct passage *ret)
{
	struct a64 a64;

	if (!a64_decode(bytes, size, &a64))
		return false;

	*ret = (struct passage){
		.size = A64_SIZE,
		.flow = a64.flow,
		.pads = a64.pads,
		.pops = a64.written >> A64_SP & 1 && a64.operation.operation == PLAN_ADD &&
		        a64.operation.y.constant > 0,
		.target = a64.target,
	};
	return true;
}

bool instruction_may_pause(const uint8_t *bytes, size_t size)
{
	return true;
}

bool instruction_copies(const uint8_t *bytes, size_t size)
{
	return false;
}
