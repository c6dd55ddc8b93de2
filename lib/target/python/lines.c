/* SPDX-License-Identifier: MIT */

/*
 * Each of the three formats is a list of runs of bytecode and of steps from line to line. See
 * Objects/lnotab_notes.txt and InternalDocs/code_objects.md in CPython.
 */

#include "target/python/lines.h"

#define NO_LINE_3_10 (-128)

enum location_form {
	FORM_ONE_LINE = 10, /* to 12, for steps of 0 to 2 lines; lower ones keep the line */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NONE,
};

struct cursor {
	struct py_op *op;
	struct py_op *end;
	uint64_t offset;
	uint32_t line;
};

static void cover(struct cursor *cursor, uint64_t size, bool has_line)
{
	cursor->offset += size;
	for (; cursor->op < cursor->end && cursor->op->offset < cursor->offset; cursor->op++)
		cursor->op->line = has_line ? MAX((int32_t)cursor->line, 0) : 0;
}

static void read_3_9(struct cursor *cursor, const uint8_t *table, size_t size)
{
	for (size_t at = 0; at + 1 < size; at += 2) {
		cover(cursor, table[at], true);
		cursor->line += (int8_t)table[at + 1];
	}
	cover(cursor, UINT32_MAX, true);
}

static void read_3_10(struct cursor *cursor, const uint8_t *table, size_t size)
{
	for (size_t at = 0; at + 1 < size; at += 2) {
		bool has_line = (int8_t)table[at + 1] != NO_LINE_3_10;

		cursor->line += has_line ? (int8_t)table[at + 1] : 0;
		cover(cursor, table[at], has_line);
	}
}

/* Six bits a byte, the lowest first, and the lowest of all is the sign. */
static uint32_t read_step(const uint8_t *bytes, size_t size)
{
	uint32_t number = 0;

	for (size_t i = 0; i < size && 6 * i < 32; i++) {
		number |= (uint32_t)(bytes[i] & 63) << 6 * i;
		if (!(bytes[i] & 64))
			break;
	}
	return number & 1 ? -(number >> 1) : number >> 1;
}

/* Only the first byte of an entry has its top bit set. */
static void read_locations(struct cursor *cursor, const uint8_t *table, size_t size)
{
	for (size_t at = 0; at < size; at++) {
		unsigned form = table[at] >> 3 & 15;

		if (!(table[at] & 128))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			cursor->line += read_step(table + at + 1, size - at - 1);
		else if (form >= FORM_ONE_LINE && form != FORM_NONE)
			cursor->line += form - FORM_ONE_LINE;
		cover(cursor, (uint64_t)PY_UNIT * ((table[at] & 7) + 1), form != FORM_NONE);
	}
}

void py_lines_assign(struct py_bytecode *bytecode, const struct py_layout *layout,
                     const uint8_t *table, size_t size, int32_t first_line)
{
	struct cursor cursor = { bytecode->ops, bytecode->ops + bytecode->n_ops, 0, first_line };

	if (layout->minor == 9)
		read_3_9(&cursor, table, size);
	else if (layout->minor == 10)
		read_3_10(&cursor, table, size);
	else
		read_locations(&cursor, table, size);
}
