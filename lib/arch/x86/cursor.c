/* SPDX-License-Identifier: MIT */
#include "arch/x86/cursor.h"

void cursor_init(struct cursor *cursor, struct code_reader *reader)
{
	cursor->reader = reader;
	cursor->window_start = 0;
	cursor->window_size = 0;
	ZydisDecoderInit(&cursor->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

static bool decode(struct cursor *cursor, uint64_t address)
{
	uint64_t offset = address - cursor->window_start;

	return offset < cursor->window_size &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
		       &cursor->decoder, &cursor->context, cursor->window + offset,
		       cursor->window_size - offset, &cursor->instruction));
}

bool cursor_move(struct cursor *cursor, uint64_t address)
{
	if (!decode(cursor, address)) {
		cursor->window_start = address;
		cursor->window_size = cursor->reader->read(cursor->reader, address, cursor->window,
		                                           sizeof(cursor->window));
		if (!decode(cursor, address))
			return false;
	}
	cursor->at = address;
	cursor->next = address + cursor->instruction.length;
	return true;
}

bool cursor_operands(const struct cursor *cursor, ZydisDecodedOperand ret[ZYDIS_MAX_OPERAND_COUNT])
{
	return ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&cursor->decoder, &cursor->context,
	                                               &cursor->instruction, ret,
	                                               cursor->instruction.operand_count));
}

struct transfer cursor_transfer(const struct cursor *cursor)
{
	const ZydisDecodedInstruction *instruction = &cursor->instruction;

	if (instruction->raw.imm[0].is_relative)
		return (struct transfer){ TRANSFER_DIRECT,
			                  cursor->next + instruction->raw.imm[0].value.u };
	if (instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
		return (struct transfer){ TRANSFER_SLOT,
			                  cursor->next + instruction->raw.disp.value };
	return (struct transfer){ .kind = TRANSFER_ANYWHERE };
}
