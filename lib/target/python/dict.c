/* SPDX-License-Identifier: MIT */

/*
 * A dictionary's entries lie in the order of their insertion, after a table of indices, which is
 * skipped here. Instances of one class share their keys and keep only an array of values, and from
 * 3.11 mostly have no dictionary at all. See Objects/dictobject.c in CPython.
 */

#include "target/python/dict.h"

#define ENTRIES_MAX 4096

#define TYPE_INLINE_VALUES (1U << 2)
#define TYPE_MANAGED_DICT (1U << 4)

/* What the keys begin with up to 3.10, where no header declares them. */
struct old_keys {
	uint64_t references, size, lookup, usable, count;
};

struct table {
	uint64_t keys;
	uint64_t values; /* 0 where they lie among the keys */
};

/* Returns their address. An entry ends with its key and its value. */
static uint64_t find_entries(struct py_heap *heap, uint64_t keys, size_t *ret_n, size_t *ret_words)
{
	const struct py_layout *layout = heap->layout;
	struct old_keys header;
	const uint8_t *bytes = (const uint8_t *)&header;

	if (!keys || !py_read(heap, keys, &header, sizeof(header)))
		return 0;
	if (layout->minor <= 10) {
		*ret_n = header.count;
		*ret_words = 3;
		return keys + sizeof(header) +
		       header.size * (header.size <= UINT8_MAX ? 1 : sizeof(uint16_t));
	}
	*ret_n = py_word_at(bytes, layout->keys.count);
	*ret_words = bytes[layout->keys.kind] == 0 ? 3 : 2;
	return keys + layout->keys.indices + (UINT64_C(1) << (bytes[layout->keys.index_bits] & 63));
}

static struct py_entry *read_entries(struct py_heap *heap, struct table table, size_t *ret_n)
{
	size_t n = 0, width = 0;
	uint64_t address = find_entries(heap, table.keys, &n, &width);
	CLEANUP(freep) uint64_t *words = NULL;
	CLEANUP(freep) struct py_entry *entries = NULL;

	if (!address || n == 0 || n > ENTRIES_MAX)
		return NULL;
	words = malloc(n * width * PY_WORD);
	entries = malloc(n * sizeof(*entries));
	if (!words || !entries || !py_read(heap, address, words, n * width * PY_WORD))
		return NULL;
	for (size_t i = 0; i < n; i++)
		memcpy(&entries[i], words + (i + 1) * width - 2, sizeof(*entries));

	if (table.values) {
		if (!py_read(heap, table.values + heap->layout->values.items, words, n * PY_WORD))
			return NULL;
		for (size_t i = 0; i < n; i++)
			entries[i].value = words[i];
	}
	*ret_n = n;
	return TAKE_PTR(entries);
}

static struct table table_of_dict(struct py_heap *heap, uint64_t dict)
{
	uint64_t words[2];

	if (py_kind(heap, dict) != PY_DICT ||
	    !py_read(heap, dict + heap->layout->dict.keys, words, sizeof(words)))
		return (struct table){ 0 };
	return (struct table){ words[0], words[1] };
}

uint64_t py_namespace(struct py_heap *heap, uint64_t object)
{
	uint64_t type = py_word(heap, object, heap->layout->object.type);
	int64_t offset = (int64_t)py_word(heap, type, heap->layout->type.dict_offset);

	return offset > 0 ? py_word(heap, object, offset) : 0;
}

static struct table table_of_object(struct py_heap *heap, uint64_t object)
{
	const struct py_layout *layout = heap->layout;
	uint64_t type = py_word(heap, object, layout->object.type);
	uint64_t flags = py_word(heap, type, layout->type.flags), dict, values = 0;

	if (layout->minor <= 10 || !(flags & TYPE_MANAGED_DICT))
		return table_of_dict(heap, py_namespace(heap, object));

	dict = py_word(heap, object, -layout->object.dict);
	if (layout->minor == 11)
		values = py_word(heap, object, -layout->object.dict - (int)PY_WORD);
	else if (layout->minor == 12)
		values = dict & 1 ? dict + 1 : 0;
	else if (!dict && flags & TYPE_INLINE_VALUES)
		values = object + py_word(heap, type, layout->type.size);

	if (!values)
		return table_of_dict(heap, dict);
	return (struct table){ py_word(heap, type, layout->type.keys), values };
}

static uint64_t find(struct py_heap *heap, struct table table, uint64_t name)
{
	size_t n = 0;
	CLEANUP(freep) struct py_entry *entries = read_entries(heap, table, &n);

	FOREACH(entry, entries, name ? n : 0)
		if (entry->key == name)
			return entry->value;
	return 0;
}

struct py_entry *py_dict_entries(struct py_heap *heap, uint64_t dict, size_t *ret_n)
{
	return read_entries(heap, table_of_dict(heap, dict), ret_n);
}

uint64_t py_dict_get(struct py_heap *heap, uint64_t dict, uint64_t name)
{
	return find(heap, table_of_dict(heap, dict), name);
}

uint64_t py_attribute(struct py_heap *heap, uint64_t object, uint64_t name)
{
	uint64_t type = py_word(heap, object, heap->layout->object.type);

	return find(heap, table_of_object(heap, object), name)
	               ?: py_dict_get(heap, py_word(heap, type, heap->layout->type.dict), name);
}

uint64_t py_attribute_named(struct py_heap *heap, uint64_t object, const char *name)
{
	size_t n = 0;
	CLEANUP(freep)
	struct py_entry *entries = read_entries(heap, table_of_object(heap, object), &n);

	FOREACH(entry, entries, n)
		if (py_string_is(heap, entry->key, name))
			return entry->value;
	return 0;
}
