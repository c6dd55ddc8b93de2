/* SPDX-License-Identifier: MIT */
#pragma once

/* One instruction at a time of code that is read in pieces, and decoded no further than needed. */

#include "arch/frame.h"
#include <Zydis/Zydis.h>

#define CURSOR_WINDOW_SIZE 2048

struct cursor {
	uint64_t at;
	uint64_t next;
	ZydisDecodedInstruction instruction;

	struct code_reader *reader;
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	uint64_t window_start;
	size_t window_size;
	uint8_t window[CURSOR_WINDOW_SIZE];
};

void cursor_init(struct cursor *cursor, struct code_reader *reader);

/* Fails where there is no valid instruction. */
bool cursor_move(struct cursor *cursor, uint64_t address);

/* Fills in all instruction.operand_count of them. */
bool cursor_operands(const struct cursor *cursor, ZydisDecodedOperand ret[ZYDIS_MAX_OPERAND_COUNT]);

/* Of a call, a jump or a branch. */
struct transfer cursor_transfer(const struct cursor *cursor);
