/* SPDX-License-Identifier: MIT */
#include "arch/effect.h"
#include <Zydis/Zydis.h>

#define REGISTER_RESULT 0

/* The low four bits of the opcodes of jcc and setcc. Overflow and parity say nothing of order. */
static const uint8_t conditions[16] = {
	[0x2] = OUTCOME_LESS,
	[0x3] = OUTCOME_GREATER | OUTCOME_EQUAL,
	[0x4] = OUTCOME_EQUAL,
	[0x5] = OUTCOME_LESS | OUTCOME_GREATER,
	[0x6] = OUTCOME_LESS | OUTCOME_EQUAL,
	[0x7] = OUTCOME_GREATER,
	[0x8] = OUTCOME_LESS,
	[0x9] = OUTCOME_GREATER | OUTCOME_EQUAL,
	[0xc] = OUTCOME_LESS,
	[0xd] = OUTCOME_GREATER | OUTCOME_EQUAL,
	[0xe] = OUTCOME_LESS | OUTCOME_EQUAL,
	[0xf] = OUTCOME_GREATER,
};

static int general_register(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return -1;
	return (int)(whole - ZYDIS_REGISTER_RAX);
}

static struct term register_term(ZydisRegister name, unsigned size)
{
	int index = general_register(name);

	if (index < 0 || (name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH))
		return (struct term){ 0 };
	return (struct term){ .base = index, .size = size };
}

static struct term address_term(const ZydisDecodedOperandMem *memory, const struct effect *effect)
{
	struct term base = term_at(TERM_ZERO, 0);

	if (memory->index != ZYDIS_REGISTER_NONE || memory->segment == ZYDIS_REGISTER_FS ||
	    memory->segment == ZYDIS_REGISTER_GS)
		return (struct term){ 0 };

	if (memory->base == ZYDIS_REGISTER_RIP)
		base = term_at(TERM_FUNCTION, effect->at + effect->size);
	else if (memory->base != ZYDIS_REGISTER_NONE)
		base = register_term(memory->base, sizeof(uint64_t));
	return term_add(base, memory->disp.value);
}

static struct term operand_term(const ZydisDecodedOperand *operand, unsigned width,
                                const struct effect *effect)
{
	unsigned size = MIN(operand->size / 8U, sizeof(uint64_t));

	switch (operand->type) {
	case ZYDIS_OPERAND_TYPE_REGISTER:
		return register_term(operand->reg.value, size);
	case ZYDIS_OPERAND_TYPE_MEMORY:
		return term_load(address_term(&operand->mem, effect), size);
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		return term_add(term_at(TERM_ZERO, 0),
		                width == 32 ? (int32_t)operand->imm.value.s : operand->imm.value.s);
	default:
		return (struct term){ 0 };
	}
}

static void set_sum(struct effect *effect, struct term x, int64_t addend)
{
	effect->left = effect->value = term_add(x, addend);
	effect->right = term_at(TERM_ZERO, 0);
}

static void set_stack_pointer(struct effect *effect, int32_t offset)
{
	effect->target = term_at(RECORD_REGISTER_SP, 0);
	effect->value = term_at(RECORD_REGISTER_SP, offset);
	effect->stored = 0;
}

/* x and y are its first two operands. */
static void translate(const ZydisDecodedInstruction *instruction,
                      const ZydisDecodedOperand *operands, struct term x, struct term y,
                      struct effect *effect)
{
	bool same = term_equals(x, y) && x.n_loads == 0, constant = term_is_constant(y);

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_CDQE:
		effect->value = y;
		break;
	case ZYDIS_MNEMONIC_LEA:
		effect->value = address_term(&operands[1].mem, effect);
		effect->value.size = MIN(effect->value.size, x.size);
		break;
	case ZYDIS_MNEMONIC_XOR:
		if (same)
			effect->value = term_at(TERM_ZERO, 0);
		break;
	case ZYDIS_MNEMONIC_INC:
		set_sum(effect, x, 1);
		break;
	case ZYDIS_MNEMONIC_DEC:
		set_sum(effect, x, -1);
		break;
	case ZYDIS_MNEMONIC_ADD:
		if (constant)
			set_sum(effect, x, term_addend(y));
		break;
	case ZYDIS_MNEMONIC_SUB:
		if (constant)
			effect->value = term_add(x, -term_addend(y));
		__attribute__((fallthrough));
	case ZYDIS_MNEMONIC_CMP:
		effect->left = x;
		effect->right = y;
		break;
	case ZYDIS_MNEMONIC_TEST:
		/* A test of the lowest bit of a byte is one of a truth value. */
		if (same || (x.size == 1 && constant && term_addend(y) == 1)) {
			effect->left = x;
			effect->right = term_at(TERM_ZERO, 0);
		}
		break;
	case ZYDIS_MNEMONIC_PUSH:
		set_stack_pointer(effect, -(int32_t)sizeof(uint64_t));
		break;
	case ZYDIS_MNEMONIC_POP:
		set_stack_pointer(effect, sizeof(uint64_t));
		break;
	default:
		break;
	}
}

/* Of the instructions in these categories, loop and jrcxz have other opcodes. */
static uint8_t condition_of(const ZydisDecodedInstruction *instruction)
{
	if ((instruction->meta.category != ZYDIS_CATEGORY_COND_BR &&
	     instruction->meta.category != ZYDIS_CATEGORY_SETCC) ||
	    instruction->opcode >= 0xa0)
		return 0;
	return conditions[instruction->opcode % ELEMENTSOF(conditions)];
}

bool effect_decode(struct code function, uint32_t at, struct effect *ret)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction instruction;
	struct term terms[2] = { 0 };
	const ZydisAccessedFlags *flags;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (at >= function.size ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, function.bytes + at, function.size - at,
	                                       &instruction, operands)))
		return false;

	flags = instruction.cpu_flags;
	*ret = (struct effect){
		.at = at,
		.size = instruction.length,
		.condition = condition_of(&instruction),
		.calls = instruction.meta.category == ZYDIS_CATEGORY_CALL,
		.returns = instruction.meta.category == ZYDIS_CATEGORY_RET,
		.compares =
			flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined),
	};
	if (ret->calls) {
		ret->written = 1U << REGISTER_RESULT;
		ret->compares = true;
		return true;
	}

	for (size_t i = 0; i < instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &operands[i];

		if (i < ELEMENTSOF(terms))
			terms[i] = operand_term(operand, instruction.operand_width, ret);
		if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;

		int written = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
		                      ? general_register(operand->reg.value)
		                      : -1;

		if (written >= 0)
			ret->written |= 1U << written;
		if (i == 0) {
			ret->target = terms[0];
			ret->stored = terms[0].n_loads > 0 ? MIN(operand->size / 8, UINT8_MAX) : 0;
		}
	}
	translate(&instruction, operands, terms[0], terms[1], ret);
	return true;
}
