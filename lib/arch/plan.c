/* SPDX-License-Identifier: MIT */
#include "arch/plan.h"
#include "util/hash.h"

/* Linux maps nothing below this unless told to. */
#define ADDRESS_MIN (64 * KIB)

static uint64_t compute(const struct plan_step *step, uint64_t x, uint64_t y)
{
	bool narrow = step->size == 4;
	unsigned shift = y & (narrow ? 31 : 63);

	switch (step->operation) {
	case PLAN_SUBTRACT:
		return x - y;
	case PLAN_MULTIPLY:
		return x * y;
	case PLAN_AND:
		return x & y;
	case PLAN_OR:
		return x | y;
	case PLAN_XOR:
		return x ^ y;
	case PLAN_SHIFT_LEFT:
		return x << shift;
	case PLAN_SHIFT_RIGHT:
		return (narrow ? (uint32_t)x : x) >> shift;
	case PLAN_SHIFT_SIGNED:
		return (narrow ? (int32_t)x : (int64_t)x) >> shift;
	case PLAN_EXTEND:
		return (int32_t)x;
	case PLAN_PAGE:
		return (x + y) & -(uint64_t)PLAN_PAGE_SIZE;
	default:
		return x + y;
	}
}

static uint64_t extend(const struct plan_step *step, uint64_t b)
{
	if (step->extension == PLAN_HALF)
		return (uint32_t)b;
	return step->extension == PLAN_SIGNED_HALF ? (uint64_t)(int32_t)b : b;
}

uint64_t plan_step_value(const struct plan_step *step, const uint64_t values[static PLAN_OPERANDS])
{
	uint64_t value = compute(step, values[step->a],
	                         extend(step, values[step->b]) * step->scale + step->constant);

	return step->operation != PLAN_ACCESS && step->size == 4 ? (uint32_t)value : value;
}

/* Unscaled, either register may be the pointer; without a base, the constant is. */
static uint64_t array_base(const struct plan_step *step, const uint64_t *values)
{
	uint64_t base = step->a == PLAN_ZERO ? (uint64_t)step->constant : values[step->a];

	if (step->b == PLAN_ZERO)
		return 0;
	if (step->scale == 1 && values[step->b] < NATIVE_ADDRESS_LIMIT)
		base = MAX(base, values[step->b]);
	return base >= ADDRESS_MIN && base < NATIVE_ADDRESS_LIMIT ? base : 0;
}

void plan_run(const struct plan *plan, const uint64_t *registers, struct sample *sample)
{
	uint64_t values[PLAN_OPERANDS];

	if (sample->kernel && plan->after_syscall)
		return;

	memcpy(values, registers, RECORD_REGISTERS * sizeof(*values));
	values[PLAN_ZERO] = 0;
	values[PLAN_IP] = sample->ip;

	FOREACH(step, plan->steps, plan->n_steps) {
		uint64_t value = plan_step_value(step, values);

		if (step->operation != PLAN_ACCESS) {
			values[step->result] = value;
			continue;
		}
		/* The time of a page fault belongs to the faulting instruction alone. */
		if (value < ADDRESS_MIN || value >= NATIVE_ADDRESS_LIMIT ||
		    (sample->kernel && step->offset != 0))
			continue;

		sample->accesses[sample->n_accesses++] = (struct access){
			.address = value,
			.base = array_base(step, values),
			.site = hash_u64(sample->code + step->offset),
			.size = step->size,
			.read = step->read,
			.write = step->write,
			.stride = step->stride,
			.real = step->real,
		};
	}
}
