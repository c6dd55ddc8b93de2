/* SPDX-License-Identifier: MIT */
#include "tape/coder.h"
#include "util/text.h"

enum type {
	TYPE_NUMBER,
	TYPE_BYTES,
	TYPE_GROUP,
	TYPES = 4,
};

#define KEY_END 0

static void put(struct coder *coder, uint64_t value)
{
	uint8_t bytes[10];
	size_t n = 0;

	for (; value > 0x7f; value >>= 7)
		bytes[n++] = value | 0x80;
	bytes[n++] = value;
	buffer_append(coder->out, bytes, n);
}

static uint64_t fail(struct coder *coder)
{
	coder->failed = true;
	coder->at = coder->end;
	return 0;
}

static uint64_t get(struct coder *coder)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && coder->at < coder->end; shift += 7) {
		uint8_t byte = *coder->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return fail(coder);
}

static const uint8_t *get_bytes(struct coder *coder, uint64_t *ret_size)
{
	uint64_t size = get(coder);
	const uint8_t *bytes = coder->at;

	if (size > (uint64_t)(coder->end - bytes))
		size = fail(coder);
	coder->at += size;
	*ret_size = size;
	return bytes;
}

/* Passes over the value of a key that was just read. */
static void skip(struct coder *coder, uint64_t key)
{
	for (uint64_t depth = 0, size; !coder->failed; key = get(coder)) {
		if (key == KEY_END)
			depth--;
		else if (key % TYPES == TYPE_NUMBER)
			get(coder);
		else if (key % TYPES == TYPE_BYTES)
			get_bytes(coder, &size);
		else if (key % TYPES == TYPE_GROUP)
			depth++;
		else
			fail(coder);
		if (depth == 0)
			return;
	}
}

/* Writes or finds a key. Returns whether its value comes next. */
static bool begin(struct coder *coder, unsigned tag, enum type type, bool present)
{
	uint64_t wanted = (uint64_t)tag * TYPES + type;

	if (coder->out) {
		if (present)
			put(coder, wanted);
		return present;
	}
	while (!coder->failed) {
		const uint8_t *before = coder->at;
		uint64_t key = get(coder);

		if (key == wanted)
			return true;
		if (!coder->failed && (key == KEY_END || key > wanted)) {
			coder->at = before;
			break;
		}
		skip(coder, key);
	}
	return false;
}

uint64_t coder_number(struct coder *coder, unsigned tag, uint64_t value)
{
	if (!begin(coder, tag, TYPE_NUMBER, value != 0))
		return 0;
	if (!coder->out)
		return get(coder);
	put(coder, value);
	return value;
}

/* The sign goes to the lowest bit. */
uint64_t coder_offset(struct coder *coder, unsigned tag, uint64_t value, uint64_t base)
{
	uint64_t offset = value - base;

	offset = coder_number(coder, tag, (offset << 1) ^ -(offset >> 63));
	return base + ((offset >> 1) ^ -(offset & 1));
}

/* A round number's zeros become the high bytes, which are left out. */
double coder_real(struct coder *coder, unsigned tag, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	bits = __builtin_bswap64(coder_number(coder, tag, __builtin_bswap64(bits)));
	memcpy(&value, &bits, sizeof(value));
	return value;
}

const char *coder_text(struct coder *coder, unsigned tag, const char *text)
{
	uint64_t size;

	if (coder->out) {
		size = text ? strlen(text) + 1 : 0;
		if (begin(coder, tag, TYPE_BYTES, size > 0))
			put(coder, size);
		buffer_append(coder->out, text, size);
		return text;
	}
	if (!begin(coder, tag, TYPE_BYTES, true))
		return NULL;
	text = (const char *)get_bytes(coder, &size);
	if (size > 0 && text[size - 1] == '\0')
		return text;
	fail(coder);
	return NULL;
}

void coder_chars(struct coder *coder, unsigned tag, char *chars, size_t size)
{
	const char *text = coder_text(coder, tag, *chars ? chars : NULL);

	if (!coder->out)
		text_copy(chars, size, text);
}

bool coder_enter(struct coder *coder, unsigned tag, bool present)
{
	return begin(coder, tag, TYPE_GROUP, present);
}

void coder_leave(struct coder *coder)
{
	if (coder->out) {
		put(coder, KEY_END);
		return;
	}
	for (uint64_t key; (key = get(coder)) != KEY_END;)
		skip(coder, key);
}

bool coder_item(struct coder *coder, unsigned tag, size_t i, size_t *n, size_t max)
{
	if (i >= max || !coder_enter(coder, tag, i < *n))
		return false;
	if (!coder->out)
		*n = i + 1;
	return true;
}
