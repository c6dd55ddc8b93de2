/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What differs from one CPython to the next. scripts/python-layout writes one of these for each
 * version. Numbers are offsets in bytes, and 0 where a version has no such member.
 */

#include "util/macro.h"

/* Where an opcode leads. The last four are turned into the first ones as bytecode is decoded. */
enum py_flow {
	PY_FLOW_NEXT = '.',
	PY_FLOW_RETURN = 'r',
	PY_FLOW_RAISE = 'x',
	PY_FLOW_JUMP = 'j',
	PY_FLOW_BRANCH = 'b',
	PY_FLOW_FOR = 'F',     /* branches once its iterator is exhausted */
	PY_FLOW_SEND = 'S',    /* the same for `yield from` and `await` */
	PY_FLOW_TRY = 'h',     /* up to 3.10: names the handler of what follows */
	PY_FLOW_HIDDEN = 'u',  /* a tracer or the JIT has put its own opcode in its place */
	PY_FLOW_INVALID = '!', /* no such opcode */
	PY_FLOW_JUMP_BACK = 'J',
	PY_FLOW_JUMP_TO = 'a',
	PY_FLOW_BRANCH_BACK = 'B',
	PY_FLOW_BRANCH_TO = 'A',
};

/* What an opcode does, as far as counting loops needs to know. */
enum py_role {
	PY_ROLE_OTHER = '.',
	PY_ROLE_NOTHING = '_', /* to the value of an expression */
	PY_ROLE_RESUME = 'R',
	PY_ROLE_YIELD = 'y',
	PY_ROLE_YIELD_FROM = 'Y',
	PY_ROLE_COLLECT = 'p', /* an item of a comprehension */
	PY_ROLE_LOAD_LOCAL = 'l',
	PY_ROLE_LOAD_CELL = 'd',
	PY_ROLE_LOAD_GLOBAL = 'g',
	PY_ROLE_LOAD_NAME = 'n',
	PY_ROLE_LOAD_ATTRIBUTE = 'a',
	PY_ROLE_STORE_LOCAL = 'L', /* each store is the capital of its load */
	PY_ROLE_STORE_CELL = 'D',
	PY_ROLE_STORE_GLOBAL = 'G',
	PY_ROLE_STORE_NAME = 'N',
	PY_ROLE_STORE_ATTRIBUTE = 'A',
	PY_ROLE_LOAD_METHOD = 'm',
	PY_ROLE_CONSTANT = 'c',
	PY_ROLE_INTEGER = 'i',
	PY_ROLE_ADD = '+',
	PY_ROLE_SUBTRACT = '-',
	PY_ROLE_MULTIPLY = '*',
	PY_ROLE_DIVIDE = '%', /* rounding down */
	PY_ROLE_COMPARE = '<',
	PY_ROLE_IF_TRUE = 't',
	PY_ROLE_IF_FALSE = 'f',
	PY_ROLE_CALL = 'C',
	PY_ROLE_CALL_WITH_KEYWORDS = 'K',
	PY_ROLE_ITERATE = 'I',
	PY_ROLE_UNPACK = 'U',
	PY_ROLE_COPY = 'o',
	PY_ROLE_SWAP = 'w',

	/* These do not outlast decoding. */
	PY_ROLE_PREFIX = 'e',
	PY_ROLE_BINARY = 'b',
	PY_ROLE_COMMON_CONSTANT = 'k',
	PY_ROLE_LOAD_LOAD = '1',
	PY_ROLE_STORE_LOAD = '2',
	PY_ROLE_STORE_STORE = '3',
};

#define PY_OPCODES 256

struct py_layout {
	uint8_t minor;
	bool free_threaded;

	/* From 3.13, these are the places in _Py_DebugOffsets where the offsets stand. */
	struct {
		uint16_t interpreter, threads, gc, collecting;
	} runtime;
	struct {
		uint16_t next, id, frame, cframe;
	} thread;
	struct {
		uint16_t previous, frame;
	} cframe;
	struct {
		uint16_t previous, code, instruction, globals, names, slots;
		uint16_t flag; /* 3.11: native code called this frame. Later: its owner */
		uint16_t shim; /* the least owner of a frame that only stands for such a call */
	} frame;
	struct {
		uint16_t file, name, line, lines, bytecode, handlers;
		uint16_t constants, names, variables, cells, free;
	} code;
	struct {
		uint16_t type, body;
		uint16_t dict; /* how far before it lies the dictionary that its type manages */
	} object;
	struct {
		uint16_t name, size, flags, next, dict, dict_offset, keys;
	} type;
	struct {
		uint16_t state, kind_shift, ascii, wide;
	} string;
	struct {
		uint16_t keys, values;
	} dict;
	struct {
		uint16_t index_bits, kind, count, indices;
	} keys;
	struct {
		uint16_t items;
	} values, tuple;
	struct {
		uint16_t data;
	} bytes;
	struct {
		uint16_t code;
	} function;
	struct {
		uint16_t frame, state;
		uint16_t ended; /* the state that it has then */
	} generator;

	/* A letter for each opcode. The last is '0' plus the number of words that follow it. */
	char flows[PY_OPCODES + 1];
	char roles[PY_OPCODES + 1];
	char caches[PY_OPCODES + 1];
};

/* NULL for a version that is not known. */
const struct py_layout *py_layout_find(unsigned minor, bool free_threaded);
