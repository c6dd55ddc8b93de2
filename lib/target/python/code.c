/* SPDX-License-Identifier: MIT */
#include "target/python/code.h"
#include "model/chain.h"
#include "target/python/lines.h"
#include "target/python/loops.h"
#include "util/hash.h"
#include <limits.h>

/* Room for some 20,000 functions, and for the bytecode of the few hundred that are asked about. */
#define CODES_SIZE_MAX (6 * MIB)
#define DECODED_SIZE_MAX (2 * MIB)

#define HEADER_SIZE_MAX 256
#define BYTECODE_SIZE_MAX (128 * KIB)
#define TABLE_SIZE_MAX (4 * BYTECODE_SIZE_MAX)
#define NAME_SIZE 256

void py_codes_init(struct py_codes *codes, struct py_heap *heap)
{
	*codes = (struct py_codes){ .heap = heap, .by_object = MAP_OF(struct py_code *) };
}

void py_codes_done(struct py_codes *codes)
{
	for (struct py_code *code = codes->newest, *older; code; code = older) {
		older = code->older;
		py_bytecode_free(code->bytecode);
		free(code);
	}
	map_done(&codes->by_object);
}

void py_codes_trim(struct py_codes *codes)
{
	if (codes->decoded_size <= DECODED_SIZE_MAX)
		return;
	for (struct py_code *code = codes->newest; code; code = code->older)
		py_bytecode_free(TAKE_PTR(code->bytecode));
	codes->decoded_size = 0;
}

/* In every version the file, the name and one more constant pointer lie together. */
bool py_code_stamp(struct py_heap *heap, uint64_t object, uint32_t *ret)
{
	__u64 words[CHAIN_STAMP_WORDS];

	if (!py_read(heap, object + heap->layout->code.file, words, sizeof(words)))
		return false;
	*ret = chain_stamp(words);
	return true;
}

/*
 * The folder is left out, so that a copy of a program is the same program. As with native code,
 * there is room to add an offset, and the result is no user address.
 */
static uint64_t identify(const char *file, const char *name, int32_t line, uint64_t size)
{
	const char *base = basename(file);
	uint64_t hash = hash_pair(hash_bytes(base, strlen(base)), hash_bytes(name, strlen(name)));

	return (hash_pair(hash, (uint64_t)line << 32 | size) >> 2 | UINT64_C(1) << 62) &
	       ~(BYTECODE_SIZE_MAX - 1);
}

static uint64_t member(const uint8_t *header, uint16_t offset)
{
	return offset ? py_word_at(header, offset) : 0;
}

static struct py_code *code_read(struct py_codes *codes, uint64_t object, uint32_t stamp)
{
	struct py_heap *heap = codes->heap;
	const struct py_layout *layout = heap->layout;
	uint64_t header[HEADER_SIZE_MAX / PY_WORD], start, size;
	const uint8_t *bytes = (const uint8_t *)header;
	char file[PATH_MAX], name[NAME_SIZE], *text;
	struct py_code *code;
	size_t code_size;
	int32_t line;

	if (py_kind(heap, object) != PY_CODE ||
	    !py_read(heap, object, header, layout->code.lines + PY_WORD) ||
	    chain_stamp((const __u64 *)(bytes + layout->code.file)) != stamp ||
	    !py_string(heap, member(bytes, layout->code.file), file, sizeof(file)) ||
	    !py_string(heap, member(bytes, layout->code.name), name, sizeof(name)))
		return NULL;

	if (layout->minor >= 11) {
		start = object + layout->code.bytecode;
		size = member(bytes, layout->object.body) * PY_UNIT;
	} else {
		start = member(bytes, layout->code.bytecode) + layout->bytes.data;
		size = py_word(heap, member(bytes, layout->code.bytecode), layout->object.body);
	}
	code_size = sizeof(*code) + strlen(name) + strlen(file) + 2;
	code = size > 0 && size <= UINT32_MAX ? malloc(code_size) : NULL;
	if (!code)
		return NULL;

	line = (int32_t)member(bytes, layout->code.line);
	text = stpcpy((char *)(code + 1), name) + 1;
	stpcpy(text, file);
	*code = (struct py_code){
		.function = { .code = identify(file, name, line, size),
		              .start = start,
		              .end = start + size,
		              .name = (const char *)(code + 1),
		              .library = text,
		              .named = true,
		              .interpreted = true,
		              .line = MAX(line, 0) },
		.object = object,
		.stamp = stamp,
		.constants = member(bytes, layout->code.constants),
		.names = member(bytes, layout->code.names),
		.variables = { member(bytes, layout->code.variables),
		               member(bytes, layout->code.cells),
		               member(bytes, layout->code.free) },
		.lines = member(bytes, layout->code.lines),
		.handlers = member(bytes, layout->code.handlers),
		.older = codes->newest,
	};
	codes->size += code_size;
	return codes->newest = code;
}

struct py_code *py_code_find(struct py_codes *codes, uint64_t object, uint32_t stamp)
{
	struct py_code *code, **slot = map_find(&codes->by_object, object);

	if (slot && (*slot)->stamp == stamp)
		return *slot;

	code = codes->size < CODES_SIZE_MAX ? code_read(codes, object, stamp) : NULL;
	slot = code ? map_ensure(&codes->by_object, object) : NULL;
	if (slot)
		*slot = code;
	return code;
}

struct py_code *py_code_at(struct py_codes *codes, uint64_t object)
{
	uint32_t stamp;

	if (!object || !py_code_stamp(codes->heap, object, &stamp))
		return NULL;
	return py_code_find(codes, object, stamp);
}

/* Freeing an object leaves most of it as it was, but not the count of references at its start. */
bool py_code_exists(struct py_codes *codes, const struct py_code *code)
{
	struct py_heap *heap = codes->heap;

	return py_code_at(codes, code->object) == code &&
	       py_word(heap, code->object, heap->layout->code.lines) == code->lines &&
	       py_kind(heap, code->object) == PY_CODE;
}

static struct py_bytecode *decode(struct py_heap *heap, const struct py_code *code)
{
	CLEANUP(py_bytecode_freep) struct py_bytecode *bytecode = NULL;
	CLEANUP(freep) uint8_t *bytes = NULL, *lines = NULL, *handlers = NULL;
	size_t size = code->function.end - code->function.start, lines_size, handlers_size = 0;
	uint64_t counts[ELEMENTSOF(code->variables)];

	if (size > BYTECODE_SIZE_MAX)
		return NULL;
	bytes = malloc(size);
	lines = py_bytes(heap, code->lines, TABLE_SIZE_MAX, &lines_size);
	handlers = py_bytes(heap, code->handlers, TABLE_SIZE_MAX, &handlers_size);
	if (!bytes || !lines || (code->handlers && !handlers) ||
	    !py_read(heap, code->function.start, bytes, size))
		return NULL;

	for (size_t i = 0; i < ELEMENTSOF(counts); i++)
		counts[i] = (uint16_t)py_word(heap, code->variables[i], heap->layout->object.body);
	bytecode = py_bytecode_new(heap->layout, bytes, size, counts[0]);
	if (!bytecode)
		return NULL;

	bytecode->n_variables = counts[0] + counts[1] + counts[2];
	py_lines_assign(bytecode, heap->layout, lines, lines_size, (int32_t)code->function.line);
	py_bytecode_assign_handlers(bytecode, handlers, handlers_size);
	return py_loops_find(bytecode) ? TAKE_PTR(bytecode) : NULL;
}

const struct py_bytecode *py_code_bytecode(struct py_codes *codes, struct py_code *code)
{
	if (code->bytecode || !py_code_exists(codes, code))
		return code->bytecode;

	code->bytecode = decode(codes->heap, code);
	if (code->bytecode)
		codes->decoded_size += code->bytecode->n_ops * sizeof(struct py_op);
	return code->bytecode;
}

uint64_t py_code_name(struct py_heap *heap, const struct py_code *code, const struct py_op *op)
{
	uint64_t index = op->argument;

	if (py_role_loading(op->role) != PY_ROLE_LOAD_LOCAL &&
	    py_role_loading(op->role) != PY_ROLE_LOAD_CELL)
		return py_item(heap, code->names, index);

	FOREACH(tuple, code->variables, ELEMENTSOF(code->variables)) {
		uint64_t n = py_word(heap, *tuple, heap->layout->object.body);

		if (index < n)
			return py_item(heap, *tuple, index);
		index -= n;
	}
	return 0;
}
