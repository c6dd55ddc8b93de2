/* SPDX-License-Identifier: MIT */
#include "target/python/heap.h"
#include "util/hash.h"

#define TYPES_MAX 4096
#define TYPE_SIZE_MAX 256 /* covers the members up to tp_iternext */
#define TYPE_NAME_SIZE 32
#define TYPE_IS_HEAP (1U << 9)
#define TYPE_IS_EXCEPTION (1U << 30)
#define TYPE_IS_METACLASS (1U << 31)

#define HASHES_MAX 8192
#define KEY_SIZE 64

#define CHARACTERS_MAX 1024
#define DIGIT_BITS 30

/* Types go by name: the address of a symbol would differ where a program has a copy of it. */
static const struct {
	const char *name;
	enum py_kind kind;
} type_names[] = {
	{ "int", PY_INT },
	{ "bool", PY_INT },
	{ "float", PY_FLOAT },
	{ "str", PY_STRING },
	{ "bytes", PY_BYTES },
	{ "tuple", PY_TUPLE },
	{ "list", PY_LIST },
	{ "dict", PY_DICT },
	{ "set", PY_SET },
	{ "range", PY_RANGE },
	{ "numpy.ndarray", PY_ARRAY },
	{ "cell", PY_CELL },
	{ "code", PY_CODE },
	{ "function", PY_FUNCTION },
	{ "module", PY_MODULE },
	{ "range_iterator", PY_RANGE_ITERATOR },
	{ "list_iterator", PY_SEQUENCE_ITERATOR },
	{ "tuple_iterator", PY_SEQUENCE_ITERATOR },
	{ "str_iterator", PY_SEQUENCE_ITERATOR },
	{ "str_ascii_iterator", PY_SEQUENCE_ITERATOR },
	{ "bytes_iterator", PY_SEQUENCE_ITERATOR },
	{ "iterator", PY_SEQUENCE_ITERATOR },
	{ "list_reverseiterator", PY_REVERSE_ITERATOR },
	{ "reversed", PY_REVERSE_ITERATOR },
	{ "dict_keyiterator", PY_DICT_ITERATOR },
	{ "dict_valueiterator", PY_DICT_ITERATOR },
	{ "dict_itemiterator", PY_DICT_ITERATOR },
	{ "set_iterator", PY_SET_ITERATOR },
	{ "enumerate", PY_ENUMERATE },
	{ "zip", PY_ZIP },
	{ "map", PY_MAP },
	{ "itertools.count", PY_COUNT },
	{ "generator", PY_GENERATOR },
};

void py_heap_init(struct py_heap *heap, struct py_memory *memory, const struct py_layout *layout)
{
	*heap = (struct py_heap){
		.memory = memory,
		.layout = layout,
		.kinds = MAP_OF(enum py_kind),
		.hashes = MAP_OF(uint64_t),
	};
}

void py_heap_done(struct py_heap *heap)
{
	map_done(&heap->kinds);
	map_done(&heap->hashes);
}

static bool read_in_line(struct py_heap *heap, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = address % PY_LINE_SIZE, start = address - offset;
	size_t slot = hash_u64(start) % PY_LINES;
	struct py_lines *lines = heap->lines;

	if (!lines || start == 0 || size > PY_LINE_SIZE - offset)
		return false;
	if (lines->starts[slot] != start)
		lines->starts[slot] =
			heap->memory->read(heap->memory, start, lines->bytes[slot], PY_LINE_SIZE)
				? start
				: 0;
	if (lines->starts[slot] == start)
		memcpy(buffer, lines->bytes[slot] + offset, size);
	return lines->starts[slot] == start;
}

bool py_read(struct py_heap *heap, uint64_t address, void *buffer, size_t size)
{
	if (heap->reads_left == 0)
		return false;
	heap->reads_left--;
	return size == 0 || read_in_line(heap, address, buffer, size) ||
	       heap->memory->read(heap->memory, address, buffer, size);
}

uint64_t py_word(struct py_heap *heap, uint64_t object, int64_t offset)
{
	uint64_t word = 0;

	return object && py_read(heap, object + offset, &word, sizeof(word)) ? word : 0;
}

bool py_body(struct py_heap *heap, uint64_t object, uint64_t *ret_words, size_t n_words)
{
	return object &&
	       py_read(heap, object + heap->layout->object.body, ret_words, n_words * PY_WORD);
}

static bool classify(struct py_heap *heap, uint64_t type, enum py_kind *ret)
{
	const struct py_layout *layout = heap->layout;
	char name[TYPE_NAME_SIZE] = { 0 };
	uint8_t bytes[TYPE_SIZE_MAX];
	uint64_t flags;

	if (!py_read(heap, type, bytes, sizeof(bytes)) ||
	    !py_read(heap, py_word_at(bytes, layout->type.name), name, sizeof(name) - 1))
		return false;

	/* Every class of a program has tp_iternext. Of those, only exceptions lie among iterators.
	 */
	flags = py_word_at(bytes, layout->type.flags);
	if (flags & TYPE_IS_METACLASS)
		*ret = PY_TYPE;
	else if (py_word_at(bytes, layout->type.next) && !(flags & TYPE_IS_EXCEPTION))
		*ret = PY_OTHER_ITERATOR;
	else
		*ret = PY_OTHER;

	/* A program may call its own class `range`, but cannot put a dot in the name. */
	if (!(flags & TYPE_IS_HEAP) || strchr(name, '.'))
		FOREACH(known, type_names, ELEMENTSOF(type_names))
			if (streq(known->name, name))
				*ret = known->kind;
	return true;
}

enum py_kind py_kind(struct py_heap *heap, uint64_t object)
{
	uint64_t type = py_word(heap, object, heap->layout->object.type);
	enum py_kind *known = map_find(&heap->kinds, type), kind;

	if (known)
		return *known;
	if (!type || !classify(heap, type, &kind))
		return PY_OTHER;

	if (heap->kinds.count >= TYPES_MAX)
		map_clear(&heap->kinds);
	known = map_ensure(&heap->kinds, type);
	if (known)
		*known = kind;
	return kind;
}

/* Of up to two digits. From 3.12 the sign and their number share a word: see longintrepr.h. */
bool py_integer(struct py_heap *heap, uint64_t object, int64_t *ret)
{
	uint64_t words[2], n_digits, value;
	bool negative;

	if (py_kind(heap, object) != PY_INT || !py_body(heap, object, words, ELEMENTSOF(words)))
		return false;

	negative = heap->layout->minor >= 12 ? (words[0] & 3) == 2 : (int64_t)words[0] < 0;
	n_digits = heap->layout->minor >= 12 ? words[0] >> 3 : negative ? -words[0] : words[0];
	if (n_digits > 2)
		return false;

	value = (n_digits > 0 ? (uint32_t)words[1] : 0) +
	        (n_digits > 1 ? words[1] >> 32 << DIGIT_BITS : 0);
	*ret = negative ? -(int64_t)value : (int64_t)value;
	return true;
}

/* A file name that is not UTF-8 is held in surrogates. They become U+FFFD, as does a NUL. */
static size_t encode(uint32_t character, char bytes[static 4])
{
	static const uint8_t leads[] = { 0, 0x00, 0xc0, 0xe0, 0xf0 };
	size_t size;

	if (character == 0 || (character >= 0xd800 && character < 0xe000) || character > 0x10ffff)
		character = 0xfffd;
	size = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	for (size_t i = size - 1; i > 0; i--, character >>= 6)
		bytes[i] = (char)(0x80 | (character & 0x3f));
	bytes[0] = (char)(leads[size] | character);
	return size;
}

bool py_string(struct py_heap *heap, uint64_t object, char *text, size_t size)
{
	const struct py_layout *layout = heap->layout;
	uint8_t characters[CHARACTERS_MAX * sizeof(uint32_t)];
	uint64_t words[3], state; /* its length, its hash and its state */
	size_t width, length, used = 0;
	bool compact, ascii;

	if (py_kind(heap, object) != PY_STRING || !py_body(heap, object, words, ELEMENTSOF(words)))
		return false;

	state = py_word_at(words, layout->string.state - layout->object.body) >>
	        layout->string.kind_shift;
	width = state & 7;
	compact = state & 8;
	ascii = state & 16;
	length = MIN(words[0], MIN(size, CHARACTERS_MAX));
	if (!compact || (width != 1 && width != 2 && width != 4) ||
	    !py_read(heap, object + (ascii ? layout->string.ascii : layout->string.wide),
	             characters, length * width))
		return false;

	for (size_t i = 0; i < length; i++) {
		uint32_t character = 0;
		char bytes[4];
		size_t n;

		memcpy(&character, characters + i * width, width);
		n = encode(character, bytes);
		if (used + n >= size)
			break;
		memcpy(text + used, bytes, n);
		used += n;
	}
	text[used] = '\0';
	return true;
}

bool py_string_is(struct py_heap *heap, uint64_t object, const char *text)
{
	uint64_t *hash = map_find(&heap->hashes, object);
	char held[KEY_SIZE];

	if ((hash && *hash != hash_bytes(text, strlen(text))) ||
	    !py_string(heap, object, held, sizeof(held)))
		return false;

	if (heap->hashes.count >= HASHES_MAX)
		map_clear(&heap->hashes);
	hash = map_ensure(&heap->hashes, object);
	if (hash)
		*hash = hash_bytes(held, strlen(held));
	return streq(held, text);
}

static void *copy_items(struct py_heap *heap, uint64_t object, size_t offset, size_t item_size,
                        size_t n_max, size_t *ret_n)
{
	CLEANUP(freep) void *items = NULL;
	uint64_t n = 0;

	if (!py_body(heap, object, &n, 1) || n > n_max)
		return NULL;
	items = malloc(n * item_size + 1);
	if (!items || !py_read(heap, object + offset, items, n * item_size))
		return NULL;
	*ret_n = n;
	return TAKE_PTR(items);
}

uint8_t *py_bytes(struct py_heap *heap, uint64_t object, size_t size_max, size_t *ret_size)
{
	if (py_kind(heap, object) != PY_BYTES)
		return NULL;
	return copy_items(heap, object, heap->layout->bytes.data, 1, size_max, ret_size);
}

uint64_t *py_tuple(struct py_heap *heap, uint64_t object, size_t n_max, size_t *ret_n)
{
	if (py_kind(heap, object) != PY_TUPLE)
		return NULL;
	return copy_items(heap, object, heap->layout->tuple.items, PY_WORD, n_max, ret_n);
}

uint64_t py_item(struct py_heap *heap, uint64_t tuple, uint64_t index)
{
	if (index >= py_word(heap, tuple, heap->layout->object.body))
		return 0;
	return py_word(heap, tuple, (int64_t)(heap->layout->tuple.items + index * PY_WORD));
}
