/* SPDX-License-Identifier: MIT */
#include "arch/x86/cursor.h"

/* With a REX prefix, a SIB byte and a 32-bit displacement. */
#define CALL_SIZE_MAX 8
#define CALL_SIZE_MIN 2

/* Code cannot be decoded backwards. Where two readings differ, either may be the true one. */
bool frame_call_before(struct code_reader *reader, uint64_t address, struct transfer *ret)
{
	struct cursor cursor;
	bool found = false;

	cursor_init(&cursor, reader);
	for (uint64_t size = CALL_SIZE_MAX; size >= CALL_SIZE_MIN; size--) {
		struct transfer call;

		if (!cursor_move(&cursor, address - size) || cursor.next != address ||
		    cursor.instruction.meta.category != ZYDIS_CATEGORY_CALL)
			continue;

		call = cursor_transfer(&cursor);
		if (found && (call.kind != ret->kind || call.address != ret->address))
			call = (struct transfer){ .kind = TRANSFER_ANYWHERE };
		*ret = call;
		found = true;
	}
	return found;
}

bool frame_stub_at(struct code_reader *reader, uint64_t address, struct transfer *ret)
{
	struct cursor cursor;

	cursor_init(&cursor, reader);
	if (!cursor_move(&cursor, address) ||
	    (cursor.instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
	     !cursor_move(&cursor, cursor.next)) ||
	    cursor.instruction.mnemonic != ZYDIS_MNEMONIC_JMP)
		return false;

	*ret = cursor_transfer(&cursor);
	return true;
}

size_t frame_exits(struct code_reader *reader, uint64_t start, uint64_t end, struct transfer *ret,
                   size_t max)
{
	struct cursor cursor;
	size_t n = 0;

	cursor_init(&cursor, reader);
	for (uint64_t at = start; at < end && cursor_move(&cursor, at); at = cursor.next) {
		ZydisInstructionCategory category = cursor.instruction.meta.category;

		if ((category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR) &&
		    !frame_add_exit(cursor_transfer(&cursor), start, end, ret, &n, max))
			break;
	}
	return n;
}
