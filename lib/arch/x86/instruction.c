/* SPDX-License-Identifier: MIT */

/* Digests what Zydis says of an x86-64 instruction. */

#include "arch/instruction.h"
#include <Zydis/Zydis.h>

#define UNUSABLE (-1)

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static int general_register(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return UNUSABLE;
	return (int)(whole - ZYDIS_REGISTER_RAX);
}

static int operand_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? general_register(operand->reg.value)
	                                                    : UNUSABLE;
}

static int address_register(ZydisRegister name)
{
	if (name == ZYDIS_REGISTER_NONE)
		return PLAN_ZERO;
	return name == ZYDIS_REGISTER_RIP ? PLAN_IP : general_register(name);
}

static uint16_t register_bit(int index)
{
	return index < 0 ? 0 : 1U << index;
}

static uint16_t written_registers(const struct decoded *decoded)
{
	uint16_t written = 0;

	FOREACH(operand, decoded->operands, decoded->instruction.operand_count)
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			written |= register_bit(operand_register(operand));

	/* Zydis does not list the pointers that cmps and scas advance. */
	if (decoded->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP)
		written |= register_bit(general_register(ZYDIS_REGISTER_RSI)) |
		           register_bit(general_register(ZYDIS_REGISTER_RDI));
	return written;
}

/* Samples hold neither the bases of fs and gs nor the vector of a gather's indices. */
static bool set_address(const struct decoded *decoded, const ZydisDecodedOperandMem *memory,
                        struct plan_step *step)
{
	int base = address_register(memory->base), index = address_register(memory->index);

	if (base == UNUSABLE || index == UNUSABLE || memory->segment == ZYDIS_REGISTER_FS ||
	    memory->segment == ZYDIS_REGISTER_GS || decoded->instruction.address_width != 64)
		return false;

	step->a = base;
	step->b = index;
	step->scale = memory->scale;
	step->constant =
		(uint64_t)memory->disp.value + (base == PLAN_IP ? decoded->instruction.length : 0);
	return true;
}

/* Sets x and y of a step. NULL stands for zero. */
static bool set_operands(const ZydisDecodedOperand *x, const ZydisDecodedOperand *y,
                         struct plan_step *step)
{
	int a = x ? operand_register(x) : PLAN_ZERO, b = PLAN_ZERO;

	if (y && y->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		step->constant = y->imm.value.s;
	else if (y)
		b = operand_register(y);
	step->a = a;
	step->b = b;
	return a != UNUSABLE && b != UNUSABLE;
}

static bool translate_binary(const struct decoded *decoded, struct plan_step *step)
{
	static const struct {
		ZydisMnemonic mnemonic;
		enum plan_operation operation;
	} operations[] = {
		{ ZYDIS_MNEMONIC_ADD, PLAN_ADD },
		{ ZYDIS_MNEMONIC_SUB, PLAN_SUBTRACT },
		{ ZYDIS_MNEMONIC_IMUL, PLAN_MULTIPLY },
		{ ZYDIS_MNEMONIC_AND, PLAN_AND },
		{ ZYDIS_MNEMONIC_OR, PLAN_OR },
		{ ZYDIS_MNEMONIC_XOR, PLAN_XOR },
		{ ZYDIS_MNEMONIC_SHL, PLAN_SHIFT_LEFT },
		{ ZYDIS_MNEMONIC_SHLX, PLAN_SHIFT_LEFT },
		{ ZYDIS_MNEMONIC_SHR, PLAN_SHIFT_RIGHT },
		{ ZYDIS_MNEMONIC_SHRX, PLAN_SHIFT_RIGHT },
		{ ZYDIS_MNEMONIC_SAR, PLAN_SHIFT_SIGNED },
		{ ZYDIS_MNEMONIC_SARX, PLAN_SHIFT_SIGNED },
	};
	const ZydisDecodedOperand *operands = decoded->operands;
	size_t n = decoded->instruction.operand_count_visible;

	FOREACH(entry, operations, ELEMENTSOF(operations)) {
		if (entry->mnemonic != decoded->instruction.mnemonic || n < 2)
			continue;

		step->operation = entry->operation;
		if (step->operation == PLAN_XOR && operand_register(&operands[1]) == step->result)
			return set_operands(NULL, NULL, step);
		return set_operands(&operands[n - 2], &operands[n - 1], step);
	}
	return false;
}

static bool translate(const struct decoded *decoded, struct plan_step *ret)
{
	const ZydisDecodedOperand *operands = decoded->operands;
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

	if (decoded->instruction.operand_count == 0 || operand_register(operands) == UNUSABLE ||
	    operands->size < 32)
		return false;

	*ret = (struct plan_step){
		.operation = PLAN_ADD,
		.result = operand_register(operands),
		.scale = 1,
		.size = operands->size / 8,
	};
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_LEA:
		return set_address(decoded, &operands[1].mem, ret);
	case ZYDIS_MNEMONIC_MOV:
		return set_operands(NULL, &operands[1], ret);
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		ret->constant = mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1;
		return set_operands(&operands[0], NULL, ret);
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
		ret->operation = PLAN_EXTEND;
		return set_operands(&operands[1], NULL, ret);
	default:
		return translate_binary(decoded, ret);
	}
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
			return true;
	return false;
}

/* Hundreds of mnemonics, but all read [v] operation {s: scalar, p: packed} {h, s, d: precision}. */
static bool has_precision(const char *mnemonic)
{
	size_t length = strlen(mnemonic);

	return length >= 4 && strchr("sp", mnemonic[length - 2]) &&
	       strchr("hsd", mnemonic[length - 1]);
}

static void count_arithmetic(struct instruction_mix *mix, const char *mnemonic)
{
	static const char *const fused[] = { "fmadd", "fmsub", "fnmadd", "fnmsub", "dp", NULL };
	static const char *const sums[] = { "add", "sub", "hadd", "hsub", NULL };
	static const char *const others[] = { "div", "sqrt", "rsqrt", "rcp", "min", "max", NULL };
	size_t length = strlen(mnemonic);
	bool multiplies, adds;

	if (!has_precision(mnemonic))
		return;

	const char *operation = mnemonic + (mnemonic[0] == 'v');

	multiplies = starts_with_any(operation, fused) || strncmp(operation, "mul", 3) == 0;
	adds = starts_with_any(operation, fused) || starts_with_any(operation, sums);
	if (!multiplies && !adds && !starts_with_any(operation, others))
		return;

	mix->scalar += mnemonic[length - 2] == 's';
	mix->vector += mnemonic[length - 2] == 'p';
	mix->singles += mnemonic[length - 1] == 's';
	mix->multiplies += multiplies;
	mix->adds += adds;
}

static uint8_t count_flops(const struct decoded *decoded, struct instruction_mix mix)
{
	const ZydisDecodedOperand *result = decoded->operands;
	unsigned lanes = mix.vector ? result->size / MAX(result->element_size, 16) : mix.scalar;

	return lanes * MAX(mix.multiplies + mix.adds, 1);
}

static uint32_t vector_bit(const ZydisDecodedOperand *operand)
{
	ZydisRegister whole;

	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return 0;
	whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
	return whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31
	               ? 1U << (whole - ZYDIS_REGISTER_ZMM0)
	               : 0;
}

/* The last digit of a fused mnemonic, as in vfmadd231sd, numbers the operand that is added. */
static void add_vectors(const struct decoded *decoded, const char *mnemonic,
                        struct instruction *digest)
{
	const char *digits = strpbrk(mnemonic, "123");
	int addend = digits && strlen(digits) > 2 ? digits[2] - '0' : 0, place = 0;

	FOREACH(operand, decoded->operands, decoded->instruction.operand_count_visible) {
		uint32_t bit = vector_bit(operand);

		place += operand->encoding != ZYDIS_OPERAND_ENCODING_MASK;
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			digest->vectors_written |= bit;
		if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ))
			continue;
		digest->vectors_read |= bit;
		if (digest->mix.multiplies && place != addend)
			digest->factors |= bit;
	}
}

static enum flow flow_of(const ZydisDecodedInstruction *instruction)
{
	bool direct = instruction->raw.imm[0].is_relative;

	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return direct ? FLOW_BRANCH : FLOW_AWAY;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return direct ? FLOW_JUMP : FLOW_AWAY;
	case ZYDIS_CATEGORY_SYSCALL:
		return FLOW_SYSCALL;
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_RET:
		return FLOW_AWAY;
	default:
		return instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ||
		                       instruction->mnemonic == ZYDIS_MNEMONIC_HLT
		               ? FLOW_AWAY
		               : FLOW_NEXT;
	}
}

/* How many operands may touch memory. Outside string instructions, implicit ones are the stack. */
static size_t accessing_operands(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
		return 0;
	case ZYDIS_CATEGORY_STRINGOP:
		return instruction->operand_count;
	default:
		return instruction->mnemonic == ZYDIS_MNEMONIC_LEA
		               ? 0
		               : instruction->operand_count_visible;
	}
}

static void add_accesses(const struct decoded *decoded, struct instruction *digest)
{
	bool string = decoded->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP;
	size_t n = accessing_operands(&decoded->instruction);

	FOREACH(operand, decoded->operands, n) {
		struct plan_step access = {
			.operation = PLAN_ACCESS,
			.stride = string ? ACCESS_STRIDE_UNIT : ACCESS_STRIDE_UNKNOWN,
			.size = MIN(operand->size / 8, UINT8_MAX),
			.read = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
			.write = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
		};

		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;

		digest->mix.memory = 1;
		if (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
		    set_address(decoded, &operand->mem, &access) &&
		    digest->n_accesses < ELEMENTSOF(digest->accesses))
			digest->accesses[digest->n_accesses++] = access;
	}
}

bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *ret)
{
	struct decoded decoded;
	const ZydisDecodedInstruction *instruction = &decoded.instruction;
	const char *mnemonic;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded.instruction,
	                                       decoded.operands)))
		return false;

	*ret = (struct instruction){
		.size = instruction->length,
		.flow = flow_of(instruction),
		.written = written_registers(&decoded),
		.target = (int32_t)(instruction->length + instruction->raw.imm[0].value.u),
		.mix.total = 1,
		.pauses = instruction->mnemonic == ZYDIS_MNEMONIC_PAUSE,
	};
	add_accesses(&decoded, ret);
	ret->loads = instruction->mnemonic == ZYDIS_MNEMONIC_MOV && ret->n_accesses == 1 &&
	             ret->accesses[0].read;
	ret->computes = translate(&decoded, &ret->arithmetic);
	mnemonic = ZydisMnemonicGetString(instruction->mnemonic);
	count_arithmetic(&ret->mix, mnemonic);
	ret->flops = count_flops(&decoded, ret->mix);
	add_vectors(&decoded, mnemonic, ret);
	ret->accesses[0].real = (ret->vectors_read || ret->vectors_written) &&
	                        has_precision(mnemonic) && !strstr(mnemonic, "cvt") &&
	                        mnemonic[mnemonic[0] == 'v'] != 'p';
	return true;
}

bool instruction_passage(const uint8_t *bytes, size_t size, struct passage *ret)
{
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;
	ZydisMnemonic mnemonic;
	enum flow flow;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &instruction)))
		return false;

	mnemonic = instruction.mnemonic;
	flow = flow_of(&instruction);
	*ret = (struct passage){
		.size = instruction.length,
		.flow = flow == FLOW_AWAY && mnemonic == ZYDIS_MNEMONIC_JMP ? FLOW_INDIRECT : flow,
		.pads = mnemonic == ZYDIS_MNEMONIC_NOP,
		.pops = mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE,
		.target = (int32_t)(instruction.length + instruction.raw.imm[0].value.u),
	};
	return true;
}

bool instruction_may_pause(const uint8_t *bytes, size_t size)
{
	return size > 0 && memmem(bytes, size, "\xf3\x90", 2);
}

/* REP, perhaps REX, and MOVS or STOS. */
bool instruction_copies(const uint8_t *bytes, size_t size)
{
	size_t at = size > 2 && (bytes[1] & 0xf0) == 0x40 ? 2 : 1;

	return size > at && bytes[0] == 0xf3 &&
	       ((bytes[at] & ~1) == 0xa4 || (bytes[at] & ~1) == 0xaa);
}
