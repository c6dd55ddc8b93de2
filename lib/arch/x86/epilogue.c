/* SPDX-License-Identifier: MIT */

/*
 * A function must undo whatever it did to the stack before it returns, on every path. So any one
 * path from an instruction to a return gives that instruction's unwind rule: run it on symbols, and
 * see where the stack pointer and the preserved registers end up.
 *
 * The search is depth-first, and takes forward branches because they lead to the end soonest. Only
 * the moves and sums that prologues and epilogues are made of are modelled. Any other write to a
 * register makes it opaque, except by VEX and EVEX instructions, which are most of a kernel and are
 * passed over: correct code restores what it has clobbered, and restores nothing from it.
 */

#include "arch/x86/cursor.h"

/* About half a millisecond. Unrolled kernels have a few thousand instructions between branches. */
#define INSTRUCTIONS_MAX 8192
#define BRANCHES_MAX 256
#define PENDING_MAX 24
#define STORES_MAX 128

/* A saved stack pointer, and then what is popped through it. */
#define LOADS_MAX 2

#define SP RECORD_REGISTER_SP
#define BP RECORD_REGISTER_BP
#define WORD 8

/* base + offsets[0], and then for each load: what memory held there, plus the next offset. */
struct value {
	uint32_t base; /* a register as it was at first; greater numbers are opaque */
	uint32_t loads;
	int32_t offsets[LOADS_MAX + 1];
};

struct path {
	uint64_t address;
	struct value registers[RECORD_REGISTERS];
	size_t n_stores;
};

struct search {
	struct cursor cursor;
	struct path path;
	struct path pending[PENDING_MAX];
	size_t n_pending;
	uint64_t branches[BRANCHES_MAX]; /* those met so far */
	size_t n_branches;
	struct store {
		struct value address;
		struct value value;
	} stores[STORES_MAX]; /* a log, of which each path owns a prefix */
	uint32_t last_opaque;

	/* The straight run from the first instruction: its end, and where it changes a register. */
	bool straight;
	uint64_t run_last;
	uint64_t changed_at[RECORD_REGISTERS];
};

enum outcome {
	GOES_ON,
	RETURNS,
	DEAD_END,
};

static struct value opaque(struct search *search)
{
	return (struct value){ .base = ++search->last_opaque };
}

static struct value plus(struct value value, int64_t constant)
{
	value.offsets[value.loads] = (int32_t)(value.offsets[value.loads] + (uint64_t)constant);
	return value;
}

/* Whether they differ by no more than a constant. */
static bool same_origin(const struct value *a, const struct value *b)
{
	return a->base == b->base && a->loads == b->loads &&
	       memcmp(a->offsets, b->offsets, a->loads * sizeof(*a->offsets)) == 0;
}

static struct value load(struct search *search, struct value address)
{
	for (size_t i = search->path.n_stores; i-- > 0;)
		if (memcmp(&search->stores[i].address, &address, sizeof(address)) == 0)
			return search->stores[i].value;
	return ++address.loads <= LOADS_MAX ? address : opaque(search);
}

static enum outcome store(struct search *search, struct value address, struct value value)
{
	struct path *path = &search->path;

	if (!same_origin(&address, &path->registers[SP]) &&
	    !same_origin(&address, &path->registers[BP]))
		return GOES_ON;
	if (path->n_stores == STORES_MAX)
		return DEAD_END;

	search->stores[path->n_stores++] = (struct store){ address, value };
	return GOES_ON;
}

static void assign(struct search *search, int index, struct value value)
{
	if (search->straight)
		search->changed_at[index] = MIN(search->changed_at[index], search->cursor.at);
	search->path.registers[index] = value;
}

static struct value pop(struct search *search)
{
	struct value top = search->path.registers[SP];

	assign(search, SP, plus(top, WORD));
	return load(search, top);
}

/* Negative unless it is a whole general register. */
static int index_of(ZydisRegister name)
{
	return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
	               ? (int)(name - ZYDIS_REGISTER_RAX)
	               : -1;
}

static int register_operand(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? index_of(operand->reg.value) : -1;
}

static struct value address_of(struct search *search, const ZydisDecodedOperandMem *memory)
{
	int base = index_of(memory->base);

	if (base < 0 || memory->index != ZYDIS_REGISTER_NONE)
		return opaque(search);
	return plus(search->path.registers[base], memory->disp.value);
}

static struct value read_operand(struct search *search, const ZydisDecodedOperand *operand)
{
	int index = register_operand(operand);

	if (index >= 0)
		return search->path.registers[index];
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
		return load(search, address_of(search, &operand->mem));
	return opaque(search);
}

static enum outcome write_operand(struct search *search, const ZydisDecodedOperand *operand,
                                  struct value value)
{
	int index;

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
		return store(search, address_of(search, &operand->mem), value);
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return GOES_ON;

	index = index_of(
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value));
	if (index >= 0)
		assign(search, index, operand->size == 64 ? value : opaque(search));
	return GOES_ON;
}

static enum outcome execute(struct search *search)
{
	const ZydisDecodedInstruction *instruction = &search->cursor.instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const struct value *registers = search->path.registers;
	struct value value;

	if (instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return GOES_ON;
	if (!cursor_operands(&search->cursor, operands))
		return DEAD_END;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		value = read_operand(search, &operands[0]);
		assign(search, SP, plus(registers[SP], -WORD));
		return store(search, registers[SP], value);
	case ZYDIS_MNEMONIC_POP:
		return write_operand(search, &operands[0], pop(search));
	case ZYDIS_MNEMONIC_LEAVE:
		assign(search, SP, registers[BP]);
		assign(search, BP, pop(search));
		return GOES_ON;
	case ZYDIS_MNEMONIC_MOV:
		return write_operand(search, &operands[0], read_operand(search, &operands[1]));
	case ZYDIS_MNEMONIC_LEA:
		return write_operand(search, &operands[0], address_of(search, &operands[1].mem));
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (register_operand(&operands[0]) < 0 ||
		    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			break;
		value = plus(read_operand(search, &operands[0]),
		             instruction->mnemonic == ZYDIS_MNEMONIC_ADD
		                     ? operands[1].imm.value.s
		                     : -operands[1].imm.value.s);
		return write_operand(search, &operands[0], value);
	default:
		break;
	}

	FOREACH(operand, operands, instruction->operand_count)
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			write_operand(search, operand, opaque(search));
	return GOES_ON;
}

static bool is_new_branch(struct search *search)
{
	FOREACH(branch, search->branches, search->n_branches)
		if (*branch == search->cursor.at)
			return false;
	if (search->n_branches == BRANCHES_MAX)
		return false;

	search->branches[search->n_branches++] = search->cursor.at;
	return true;
}

/* A jump through a slot is a tail call, which leaves the stack as a return finds it. */
static enum outcome branch(struct search *search, bool conditional)
{
	struct transfer jump = cursor_transfer(&search->cursor);
	uint64_t next = search->cursor.next;

	if (jump.kind == TRANSFER_SLOT)
		return RETURNS;
	if (jump.kind != TRANSFER_DIRECT || !is_new_branch(search))
		return DEAD_END;

	if (conditional && search->n_pending < PENDING_MAX) {
		search->pending[search->n_pending] = search->path;
		search->pending[search->n_pending++].address = MIN(next, jump.address);
	}
	search->path.address = conditional ? MAX(next, jump.address) : jump.address;
	search->straight &= search->path.address == next;
	return GOES_ON;
}

static enum outcome advance(struct search *search)
{
	const ZydisDecodedInstruction *instruction = &search->cursor.instruction;

	if (!cursor_move(&search->cursor, search->path.address))
		return DEAD_END;
	if (search->straight)
		search->run_last = search->cursor.at;
	search->path.address = search->cursor.next;

	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_RET:
		return instruction->mnemonic == ZYDIS_MNEMONIC_RET ? RETURNS : DEAD_END;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return branch(search, instruction->meta.category == ZYDIS_CATEGORY_COND_BR);
	case ZYDIS_CATEGORY_CALL:
		for (int i = 0; i < RECORD_REGISTERS; i++)
			if (!(FRAME_PRESERVED >> i & 1))
				assign(search, i, opaque(search));
		return GOES_ON;
	case ZYDIS_CATEGORY_INTERRUPT:
		return DEAD_END;
	default:
		return instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ||
		                       instruction->mnemonic == ZYDIS_MNEMONIC_HLT
		               ? DEAD_END
		               : execute(search);
	}
}

/* A value as a move, where it is one: from a register, or from a slot beside the final `sp`. */
static struct frame_move move_of(uint8_t index, struct value value, struct value sp)
{
	struct frame_move move = { .value = index, .base = FRAME_LOST, .load = value.loads > 0 };

	if (value.base >= RECORD_REGISTERS || (move.load && value.offsets[value.loads] != 0))
		return move;

	value.loads -= move.load;
	if (move.load && same_origin(&value, &sp)) {
		move.base = FRAME_CFA;
		move.offset = (int32_t)((int64_t)value.offsets[sp.loads] - sp.offsets[sp.loads]);
	} else if (value.loads == 0) {
		move.base = value.base;
		move.offset = value.offsets[0];
	}
	return move;
}

static bool make_rule(struct search *search, struct frame_rule *rule)
{
	const struct value *registers = search->path.registers;
	struct value cfa = plus(registers[SP], WORD);

	if (cfa.base >= RECORD_REGISTERS || cfa.loads > 1)
		return false;

	*rule = (struct frame_rule){
		.cfa = { cfa.offsets[0], FRAME_CFA, cfa.base, cfa.loads > 0 },
		.cfa_addend = cfa.loads > 0 ? cfa.offsets[1] : 0,
		.saves = { move_of(FRAME_RETURN_ADDRESS, load(search, registers[SP]), cfa) },
		.n_saves = 1,
		.kind = FRAME_CALLED,
	};
	for (int i = 0; i < RECORD_REGISTERS; i++)
		if (i != SP && FRAME_PRESERVED >> i & 1)
			rule->saves[rule->n_saves++] = move_of(i, registers[i], cfa);
	return true;
}

/* A rule holds until one of the registers that it starts from changes. */
static uint64_t last_address(const struct search *search, const struct frame_rule *rule)
{
	uint64_t last = MIN(search->run_last, search->changed_at[rule->cfa.base]);

	FOREACH(save, rule->saves, rule->n_saves)
		if (save->base < RECORD_REGISTERS)
			last = MIN(last, search->changed_at[save->base]);
	return last;
}

struct frame_rule frame_infer(struct code_reader *reader, uint64_t address, uint64_t *ret_last)
{
	struct frame_rule rule = { .kind = FRAME_UNKNOWN };
	struct search search = {
		.path.address = address,
		.last_opaque = RECORD_REGISTERS,
		.straight = true,
		.run_last = address,
	};

	cursor_init(&search.cursor, reader);
	for (int i = 0; i < RECORD_REGISTERS; i++) {
		search.path.registers[i].base = i;
		search.changed_at[i] = UINT64_MAX;
	}

	for (size_t i = 0; i < INSTRUCTIONS_MAX; i++) {
		enum outcome outcome = advance(&search);

		if (outcome == GOES_ON)
			continue;
		if (outcome == RETURNS && make_rule(&search, &rule)) {
			*ret_last = last_address(&search, &rule);
			return rule;
		}
		if (search.n_pending == 0)
			break;
		search.path = search.pending[--search.n_pending];
		search.straight = false;
	}
	*ret_last = MIN(search.run_last, search.changed_at[SP]);
	return rule;
}
