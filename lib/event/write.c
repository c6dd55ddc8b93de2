/* SPDX-License-Identifier: MIT */

/*
 * Events are written in every iteration, out of the overhead budget. So they go straight from their
 * structs into text, without the allocation for each value that a JSON library's tree would cost.
 */

#include "event/write.h"
#include "util/text.h"
#include <errno.h>
#include <math.h>

static void write_fields(struct buffer *out, const struct field *fields, const char *object);

static void write_digits(struct buffer *out, uint64_t value, unsigned base, size_t min_digits)
{
	char digits[20];
	size_t n = 0;

	for (; value > 0 || n < min_digits; value = base == 16 ? value >> 4 : value / 10)
		digits[sizeof(digits) - ++n] =
			"0123456789abcdef"[base == 16 ? value & 15 : value % 10];
	buffer_append(out, digits + sizeof(digits) - n, n);
}

/* Six decimals at most. printf() would follow the locale of a program that links libphased. */
static void write_real(struct buffer *out, double value)
{
	size_t decimals = 6;
	double whole;
	uint64_t fraction;

	if (!(fabs(value) < 0x1p62)) {
		buffer_append_text(out, "null");
		return;
	}
	if (value < 0)
		buffer_append_text(out, "-");

	fraction = (uint64_t)(modf(fabs(value) + 0.5e-6, &whole) * 1e6);
	for (; decimals > 1 && fraction % 10 == 0; decimals--)
		fraction /= 10;
	write_digits(out, (uint64_t)whole, 10, 1);
	buffer_append_text(out, ".");
	write_digits(out, fraction, 10, decimals);
}

static bool is_plain(uint8_t byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

static void write_string(struct buffer *out, const char *text)
{
	buffer_append_text(out, "\"");
	for (size_t n; *text; text += n) {
		const uint8_t *byte = (const uint8_t *)text;

		for (n = 0; is_plain(byte[n]);)
			n++;
		if (n == 0)
			n = text_character_size(text);

		if (n == 0) {
			buffer_append_text(out, "\\ufffd");
			n = 1;
		} else if (is_plain(byte[0]) || byte[0] > 0xc2 || (n == 2 && byte[1] >= 0xa0)) {
			buffer_append(out, text, n);
		} else { /* a quote, a backslash or a control: its last byte is its code */
			buffer_append_text(out, "\\u");
			write_digits(out, byte[n - 1], 16, 4);
		}
	}
	buffer_append_text(out, "\"");
}

static void write_comma(struct buffer *out)
{
	if (!out->failed && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
		buffer_append_text(out, ",");
}

/* A value that is stored in place. */
static void write_value(struct buffer *out, const struct field *field, enum field_type type,
                        const void *value)
{
	const uint64_t *number = value;

	switch (type) {
	case FIELD_BOOL:
	case FIELD_FLAG:
		buffer_append_text(out, *(const bool *)value ? "true" : "false");
		break;
	case FIELD_REAL:
		write_real(out, *(const double *)value);
		break;
	case FIELD_HEX:
		buffer_append_text(out, "\"0x");
		write_digits(out, *number, 16, 1);
		buffer_append_text(out, "\"");
		break;
	case FIELD_STRING:
		write_string(out, *(const char *const *)value);
		break;
	case FIELD_ENUM:
		write_string(out, field->names[*(const unsigned *)value]);
		break;
	case FIELD_OBJECT:
		buffer_append_text(out, "{");
		write_fields(out, field->fields, value);
		buffer_append_text(out, "}");
		break;
	default:
		if ((type == FIELD_ID && *number == 0) ||
		    (type == FIELD_ORDINAL && *number > INT64_MAX))
			buffer_append_text(out, "null");
		else /* readers take integers as signed */
			write_digits(out, MIN(*number, (uint64_t)INT64_MAX), 10, 1);
	}
}

static void write_items(struct buffer *out, const struct field *field, const char *object)
{
	const char *items = *(const char *const *)(object + field->offset);
	size_t n = *(const size_t *)(object + field->count_offset);
	bool named = field->type == FIELD_DICTIONARY;

	buffer_append_text(out, named ? "{" : "[");
	for (size_t i = 0; i < n; i++) {
		const char *item = items + i * field->item_size;

		write_comma(out);
		if (named) {
			write_string(out, *(const char *const *)item);
			buffer_append_text(out, ":");
			item += offsetof(struct named_text, value);
		}
		write_value(out, field, field->item_type, item);
	}
	buffer_append_text(out, named ? "}" : "]");
}

static bool is_left_out(enum field_type type, const void *member)
{
	switch (type) {
	case FIELD_FLAG:
		return !*(const bool *)member;
	case FIELD_SOME:
		return *(const uint64_t *)member == 0;
	case FIELD_ENUM:
		return *(const unsigned *)member == 0;
	case FIELD_STRING:
	case FIELD_OBJECT:
	case FIELD_MERGED:
		return !*(const void *const *)member;
	default:
		return false;
	}
}

static void write_fields(struct buffer *out, const struct field *fields, const char *object)
{
	for (const struct field *field = fields; field->key; field++) {
		const void *member = object + field->offset;

		if (is_left_out(field->type, member))
			continue;
		if (field->type == FIELD_MERGED) {
			write_fields(out, field->fields, *(const char *const *)member);
			continue;
		}

		write_comma(out);
		buffer_append_text(out, "\"");
		buffer_append_text(out, field->key);
		buffer_append_text(out, "\":");
		if (field->type == FIELD_LIST || field->type == FIELD_DICTIONARY)
			write_items(out, field, object);
		else if (field->type == FIELD_OBJECT)
			write_value(out, field, FIELD_OBJECT, *(const void *const *)member);
		else
			write_value(out, field, field->type, member);
	}
}

int event_write(const struct event *event, struct buffer *buffer)
{
	size_t start = buffer->size;

	buffer_append_text(buffer, "{");
	write_fields(buffer, event_common_fields, (const char *)event);
	write_fields(buffer, event_fields(event->type), (const char *)&event->start);
	buffer_append_text(buffer, "}\n");
	if (!buffer->failed)
		return 0;

	buffer->size = start;
	buffer->failed = false;
	return -ENOMEM;
}
