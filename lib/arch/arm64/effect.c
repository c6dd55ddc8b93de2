/* SPDX-License-Identifier: MIT */
#include "arch/effect.h"
#include "arch/arm64/a64.h"

#define REGISTER_RESULT 0

/* Overflow says nothing of order. */
static const uint8_t conditions[16] = {
	OUTCOME_EQUAL,
	OUTCOME_LESS | OUTCOME_GREATER,
	OUTCOME_GREATER | OUTCOME_EQUAL,
	OUTCOME_LESS,
	OUTCOME_LESS,
	OUTCOME_GREATER | OUTCOME_EQUAL,
	[8] = OUTCOME_GREATER,
	OUTCOME_LESS | OUTCOME_EQUAL,
	OUTCOME_GREATER | OUTCOME_EQUAL,
	OUTCOME_LESS,
	OUTCOME_GREATER,
	OUTCOME_LESS | OUTCOME_EQUAL,
};

static struct term register_term(unsigned number, unsigned size, const struct effect *effect)
{
	if (number == A64_PC)
		return term_at(TERM_FUNCTION, (int32_t)effect->at);
	return number == A64_ZERO ? term_at(TERM_ZERO, 0)
	                          : (struct term){ .base = number, .size = size };
}

static struct term offset_term(const struct a64_offset *y, bool narrow, const struct effect *effect)
{
	if (y->scalable || y->shift > 0)
		return (struct term){ 0 };
	return term_add(register_term(y->index, narrow || y->extend ? 4 : 8, effect),
	                narrow ? (int32_t)y->constant : y->constant);
}

static bool is_number(struct term term)
{
	return term_is_constant(term) && term.base == TERM_ZERO;
}

static struct term sum_term(struct term x, struct term y)
{
	if (is_number(y))
		return term_add(x, term_addend(y));
	return is_number(x) ? term_add(y, term_addend(x)) : (struct term){ 0 };
}

static void translate_operation(struct code function, const struct a64_operation *operation,
                                struct effect *effect)
{
	unsigned size = operation->narrow ? 4 : 8;
	struct term x = register_term(operation->x, size, effect);
	struct term y = offset_term(&operation->y, operation->narrow, effect);

	effect->right = term_at(TERM_ZERO, 0);
	switch (operation->operation) {
	case PLAN_PAGE:
		x = term_add(x,
		             -(int64_t)((uintptr_t)(function.bytes + effect->at) % PLAN_PAGE_SIZE));
		__attribute__((fallthrough));
	case PLAN_ADD:
		effect->left = effect->value = sum_term(x, y);
		break;
	case PLAN_SUBTRACT:
		if (is_number(y))
			effect->value = term_add(x, -term_addend(y));
		effect->left = x;
		effect->right = y;
		break;
	case PLAN_AND: /* these two are how truth values are tested and widened */
		if (term_equals(x, y) ||
		    (is_number(y) && (term_addend(y) == 1 || term_addend(y) == UINT8_MAX))) {
			x.size = is_number(y) ? MIN(x.size, 1) : x.size;
			effect->left = effect->value = x;
		}
		break;
	default:
		break;
	}
	if (operation->result != A64_ZERO)
		effect->target = register_term(operation->result, size, effect);
}

/* Of a pair, only the first is followed. */
static void translate_access(const struct a64_access *access, struct effect *effect)
{
	unsigned size = MIN(access->size / MAX(access->n_registers, 1U), sizeof(uint64_t));
	struct term memory = term_load(sum_term(register_term(access->base, 8, effect),
	                                        offset_term(&access->offset, false, effect)),
	                               size);

	if (access->write && term_is_known(memory)) {
		effect->target = memory;
		effect->stored = access->size;
		if (access->n_registers > 0)
			effect->value = register_term(access->registers[0], size, effect);
	} else if (!access->write && access->n_registers > 0 && access->registers[0] != A64_ZERO) {
		effect->target = register_term(access->registers[0], MAX(size, 4), effect);
		effect->value = memory;
	}
}

bool effect_decode(struct code function, uint32_t at, struct effect *ret)
{
	struct a64 a64;

	if (at >= function.size || !a64_decode(function.bytes + at, function.size - at, &a64))
		return false;

	*ret = (struct effect){
		.at = at,
		.size = A64_SIZE,
		.condition = conditions[a64.condition],
		.written = a64.written,
		.calls = a64.flow == FLOW_CALL,
		.returns = a64.returns,
		.compares = a64.sets_flags || a64.flow == FLOW_CALL,
		.tests = a64.tested_size > 0,
	};
	if (ret->calls) {
		ret->written |= 1U << REGISTER_RESULT;
	} else if (ret->tests) {
		ret->left = register_term(a64.tested, a64.tested_size, ret);
		ret->right = term_at(TERM_ZERO, 0);
	} else if (a64.operation.known) {
		translate_operation(function, &a64.operation, ret);
	} else if (a64.access.known) {
		translate_access(&a64.access, ret);
	} else if (ret->condition && a64.written) {
		ret->target = term_at(__builtin_ctz(a64.written), 0);
	}
	return true;
}
