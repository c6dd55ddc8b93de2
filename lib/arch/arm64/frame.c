/* SPDX-License-Identifier: MIT */

/*
 * As on x86, any one path to a return gives an instruction's unwind rule. It is run on symbols:
 * each register holds a register of now plus a constant, or what the stack has there. The path
 * takes a branch the first time if that leads forward, and the other way when it comes again.
 */

#include "arch/frame.h"
#include "arch/arm64/a64.h"

#define INSTRUCTIONS_MAX 16384
#define BRANCHES_MAX 256
#define STORES_MAX 64
#define WINDOW_SIZE 1024
#define WORD 8

/* bti, adrp, ldr, add, autia1716 and br. */
#define STUB_LENGTH_MAX 6

struct cursor {
	struct code_reader *reader;
	struct a64 a64;
	uint64_t start;
	size_t size;
	uint8_t window[WINDOW_SIZE];
};

static bool cursor_move(struct cursor *cursor, uint64_t address)
{
	if (address - cursor->start >= cursor->size) {
		cursor->start = address;
		cursor->size =
			cursor->reader->read(cursor->reader, address, cursor->window, WINDOW_SIZE);
	}
	return address % A64_SIZE == 0 &&
	       a64_decode(cursor->window + (address - cursor->start),
	                  cursor->size - (address - cursor->start), &cursor->a64);
}

struct path {
	struct frame_move
		values[RECORD_REGISTERS + 2]; /* with the zero and the pc, which are lost */
	struct {
		struct frame_move place;
		struct frame_move value;
	} stores[STORES_MAX];
	size_t n_stores;
	uint64_t branches[BRANCHES_MAX];
	size_t n_branches;
};

static const struct frame_move lost = { .base = FRAME_LOST };

static struct frame_move moved(struct frame_move value, int64_t distance)
{
	return value.load || __builtin_add_overflow(value.offset, distance, &value.offset) ? lost
	                                                                                   : value;
}

static struct frame_move load(const struct path *path, struct frame_move place)
{
	for (size_t i = path->n_stores; i-- > 0;)
		if (path->stores[i].place.base == place.base &&
		    path->stores[i].place.offset == place.offset)
			return path->stores[i].value;
	place.load = true;
	return place;
}

static bool is_constant(const struct a64_offset *offset)
{
	return offset->index == A64_ZERO && !offset->scalable;
}

/* Only the frame is followed: the prologue's stores come early, and those of spills may be missed.
 */
static void execute(struct path *path, const struct a64 *a64)
{
	const struct a64_operation *operation = &a64->operation;
	const struct a64_access *access = &a64->access;
	struct frame_move result = lost, loaded[2] = { lost, lost };
	bool framed = access->size == WORD * access->n_registers && is_constant(&access->offset) &&
	              (access->base == A64_SP || access->base == RECORD_REGISTER_BP);

	if (operation->known && !operation->narrow && operation->operation <= PLAN_SUBTRACT) {
		if (is_constant(&operation->y))
			result = moved(path->values[operation->x],
			               operation->operation == PLAN_ADD ? operation->y.constant
			                                                : -operation->y.constant);
		else if (operation->x == A64_ZERO && operation->operation == PLAN_ADD &&
		         !operation->y.shift && !operation->y.extend)
			result = path->values[operation->y.index];
	}
	for (size_t i = 0; framed && i < access->n_registers; i++) {
		struct frame_move place = moved(path->values[access->base],
		                                access->offset.constant + WORD * (int64_t)i);

		if (access->read) {
			loaded[i] = load(path, place);
		} else if (path->n_stores < STORES_MAX) {
			path->stores[path->n_stores].place = place;
			path->stores[path->n_stores++].value = path->values[access->registers[i]];
		}
	}

	if (a64->signs)
		return;
	for (uint32_t written = a64->written; written; written &= written - 1)
		path->values[__builtin_ctz(written)] = lost;
	for (size_t i = 0; access->read && i < access->n_registers; i++)
		if (access->registers[i] != A64_ZERO)
			path->values[access->registers[i]] = loaded[i];
	if (operation->known && operation->result != A64_ZERO)
		path->values[operation->result] = result;
}

static bool takes_branch(struct path *path, uint64_t address, int32_t target)
{
	size_t visits = 0;

	FOREACH(branch, path->branches, path->n_branches)
		visits += *branch == address;
	path->branches[path->n_branches++] = address;
	return (target > 0) != (visits % 2);
}

static struct frame_rule rule_of(const struct path *path)
{
	struct frame_rule rule = { .cfa = path->values[A64_SP], .kind = FRAME_CALLED };

	if (rule.cfa.base == FRAME_LOST || path->values[A64_LR].base == FRAME_LOST)
		return (struct frame_rule){ .kind = FRAME_UNKNOWN };

	rule.cfa.value = FRAME_CFA;
	for (uint8_t number = A64_LR; number > 0; number--) {
		struct frame_move move = path->values[number];

		if (number != A64_LR && (!(FRAME_PRESERVED >> number & 1) ||
		                         (move.base == number && !move.load && !move.offset)))
			continue;
		move.value = number == A64_LR ? FRAME_RETURN_ADDRESS : number;
		rule.saves[rule.n_saves++] = move;
	}
	return rule;
}

struct frame_rule frame_infer(struct code_reader *reader, uint64_t address, uint64_t *ret_last)
{
	struct cursor cursor = { .reader = reader };
	const struct a64 *a64 = &cursor.a64;
	struct path path = { 0 };
	bool alike = true;

	*ret_last = address;
	for (size_t i = 0; i < ELEMENTSOF(path.values); i++)
		path.values[i].base = i < RECORD_REGISTERS ? i : FRAME_LOST;

	for (size_t n = 0; n < INSTRUCTIONS_MAX && path.n_branches < BRANCHES_MAX &&
	                   cursor_move(&cursor, address);
	     n++) {
		*ret_last = alike ? address : *ret_last;
		if (a64->returns || a64->flow == FLOW_INDIRECT)
			return rule_of(&path);
		if (a64->flow == FLOW_AWAY)
			break;

		alike &= a64->flow == FLOW_NEXT && a64->access.n_registers == 0 &&
		         !(a64->written & (FRAME_PRESERVED | 1U << A64_LR));
		execute(&path, a64);
		if (a64->flow == FLOW_JUMP ||
		    (a64->flow == FLOW_BRANCH && takes_branch(&path, address, a64->target)))
			address += a64->target;
		else
			address += A64_SIZE;
	}
	return (struct frame_rule){ .kind = FRAME_UNKNOWN };
}

/* A call through a register has no target, and no call is to itself. */
static struct transfer transfer_of(const struct a64 *a64, uint64_t address)
{
	if (a64->flow == FLOW_INDIRECT || (a64->flow == FLOW_CALL && a64->target == 0))
		return (struct transfer){ .kind = TRANSFER_ANYWHERE };
	return (struct transfer){ TRANSFER_DIRECT, address + a64->target };
}

bool frame_call_before(struct code_reader *reader, uint64_t address, struct transfer *ret)
{
	uint8_t bytes[A64_SIZE];
	struct a64 a64;

	address -= A64_SIZE;
	if (address % A64_SIZE != 0 ||
	    !a64_decode(bytes, reader->read(reader, address, bytes, sizeof(bytes)), &a64) ||
	    a64.flow != FLOW_CALL)
		return false;
	*ret = transfer_of(&a64, address);
	return true;
}

bool frame_stub_at(struct code_reader *reader, uint64_t address, struct transfer *ret)
{
	struct cursor cursor = { .reader = reader };
	const struct a64 *a64 = &cursor.a64;
	uint64_t page = 0, slot = 0;

	for (size_t n = 0; n < STUB_LENGTH_MAX && cursor_move(&cursor, address);
	     n++, address += A64_SIZE) {
		if (a64->flow == FLOW_JUMP && n == 0) {
			*ret = transfer_of(a64, address);
			return true;
		}
		if (a64->flow != FLOW_NEXT) {
			*ret = (struct transfer){ TRANSFER_SLOT, slot };
			return a64->flow == FLOW_INDIRECT && slot && a64->tested == 17;
		}
		if (a64->operation.known && a64->operation.operation == PLAN_PAGE &&
		    a64->operation.result == 16)
			page = (address + a64->operation.y.constant) & -(uint64_t)PLAN_PAGE_SIZE;
		else if (page && a64->access.read && a64->access.base == 16)
			slot = page + a64->access.offset.constant;
	}
	return false;
}

size_t frame_exits(struct code_reader *reader, uint64_t start, uint64_t end, struct transfer *ret,
                   size_t max)
{
	struct cursor cursor = { .reader = reader };
	size_t n = 0;

	for (uint64_t at = start; at < end && cursor_move(&cursor, at); at += A64_SIZE) {
		enum flow flow = cursor.a64.flow;

		if ((flow == FLOW_JUMP || flow == FLOW_BRANCH || flow == FLOW_INDIRECT) &&
		    !frame_add_exit(transfer_of(&cursor.a64, at), start, end, ret, &n, max))
			break;
	}
	return n;
}
