/* SPDX-License-Identifier: MIT */

/*
 * Values go straight from the text into the struct that a field table describes. The fast path only
 * notices that something is wrong; event_parse() then looks again, to say what.
 */

#include "event/parse.h"
#include "event/scan.h"
#include "util/array.h"
#include <errno.h>
#include <math.h>

struct parse {
	struct event_parser *parser;
	struct scan scan;
	const char *bad_key;
	bool out_of_memory;
};

/* A table and the struct that it describes. */
struct scope {
	const struct field *fields;
	char *object;
};

/* A key among the scopes of one JSON object. Past the last one, `leaf` is the end of a table. */
struct place {
	const struct scope *scope;
	const struct scope *last;
	const struct field *field;
	const struct field *leaf; /* `field`, or one of the fields that it merges in */
};

static bool parse_object(struct parse *parse, const struct scope *scopes, size_t n_scopes);

static void free_blocks(struct event_parser *parser)
{
	while (parser->n_blocks > 0)
		free(parser->blocks[--parser->n_blocks]);
}

void event_parser_done(struct event_parser *parser)
{
	free_blocks(parser);
	free(parser->blocks);
	free(parser->text);
	*parser = (struct event_parser){ 0 };
}

/* Gives a block to the parser, and points a member at it. */
static bool adopt(struct parse *parse, void *block, void *member)
{
	struct event_parser *parser = parse->parser;

	if (!block ||
	    ARRAY_RESERVE(parser->blocks, parser->blocks_capacity, parser->n_blocks + 1) < 0) {
		free(block);
		parse->out_of_memory = true;
		return false;
	}
	parser->blocks[parser->n_blocks++] = block;
	memcpy(member, &block, sizeof(block));
	return true;
}

/* Makes nulls of the members of a zeroed struct. */
static void set_nulls(const struct field *fields, char *object)
{
	for (const struct field *field = fields; field->key; field++) {
		if (field->type == FIELD_REAL)
			*(double *)(object + field->offset) = NAN;
		else if (field->type == FIELD_ORDINAL)
			*(int64_t *)(object + field->offset) = -1;
	}
}

static bool parse_hex(const char *text, uint64_t *ret)
{
	char *end;

	*ret = strtoull(text, &end, 16);
	return end != text && !*end;
}

static inline bool is_same(const char *a, const char *b)
{
	return a[0] == b[0] && strcmp(a, b) == 0;
}

static unsigned find_name(const char *const *names, const char *text)
{
	for (unsigned i = 1; names[i]; i++)
		if (text && is_same(names[i], text))
			return i;
	return 0;
}

/* A value that is stored in place, over zeros. */
static bool parse_value(struct parse *parse, const struct field *field, enum field_type type,
                        void *value)
{
	struct scan *scan = &parse->scan;
	struct scan_number number;
	const char *text;

	switch (type) {
	case FIELD_BOOL:
	case FIELD_FLAG:
		*(bool *)value = scan_word(scan, "true");
		return *(bool *)value || scan_word(scan, "false");
	case FIELD_HEX:
		text = scan_string(scan);
		return text && parse_hex(text, value);
	case FIELD_STRING:
		return (*(const char **)value = scan_string(scan));
	case FIELD_ENUM:
		text = scan_string(scan);
		*(unsigned *)value = find_name(field->names, text);
		return text;
	case FIELD_OBJECT:
		set_nulls(field->fields, value);
		return parse_object(parse, &(struct scope){ field->fields, value }, 1);
	case FIELD_REAL:
		number.value = NAN;
		if (!scan_word(scan, "null") && !scan_number(scan, &number))
			return false;
		*(double *)value = number.value;
		return true;
	default:
		if (!scan_number(scan, &number) || number.whole > INT64_MAX)
			return false;
		*(int64_t *)value = number.value < 0 ? -1 : (int64_t)number.whole;
		return number.value >= 0 || type == FIELD_ORDINAL;
	}
}

/* Other writers give a parameter as a number. Its key has left room for the terminator. */
static bool parse_number_as_text(struct scan *scan, const char **ret)
{
	const char *start = scan->at;
	struct scan_number number;

	if (!scan_number(scan, &number))
		return false;
	*ret = scan->text;
	scan->text = mempcpy(scan->text, start, scan->at - start);
	*scan->text++ = '\0';
	return true;
}

static bool parse_item(struct parse *parse, const struct field *field, char *item)
{
	struct scan *scan = &parse->scan;

	memset(item, 0, field->item_size);
	if (field->type == FIELD_DICTIONARY) {
		if (!parse_value(parse, field, FIELD_STRING, item) || !scan_take(scan, ':'))
			return false;
		item += offsetof(struct named_text, value);
		if (field->item_type == FIELD_STRING && scan_peek(scan) != '"')
			return parse_number_as_text(scan, (const char **)item);
	}
	return (field->item_type == FIELD_ID && scan_word(scan, "null")) ||
	       parse_value(parse, field, field->item_type, item);
}

static bool parse_items(struct parse *parse, const struct field *field, char *object)
{
	const char *brackets = field->type == FIELD_DICTIONARY ? "{}" : "[]";
	CLEANUP(freep) char *items = NULL;
	size_t n = 0, capacity = 0;

	if (!scan_take(&parse->scan, brackets[0]))
		return false;
	if (scan_take(&parse->scan, brackets[1]))
		return true;

	do {
		parse->out_of_memory =
			array_reserve(&items, &capacity, n + 1, field->item_size) < 0;
		if (parse->out_of_memory ||
		    !parse_item(parse, field, items + n++ * field->item_size))
			return false;
	} while (scan_take(&parse->scan, ','));

	*(size_t *)(object + field->count_offset) = n;
	return adopt(parse, TAKE_PTR(items), object + field->offset) &&
	       scan_take(&parse->scan, brackets[1]);
}

static bool parse_field(struct parse *parse, const struct field *field, char *object)
{
	char **member = (char **)(object + field->offset);
	bool parsed;

	if (scan_peek(&parse->scan) == 'n')
		return scan_word(&parse->scan, "null");

	if (field->type == FIELD_LIST || field->type == FIELD_DICTIONARY)
		parsed = parse_items(parse, field, object);
	else if (field->type == FIELD_OBJECT)
		parsed = adopt(parse, calloc(1, field->item_size), member) &&
		         parse_value(parse, field, FIELD_OBJECT, *member);
	else
		parsed = parse_value(parse, field, field->type, member);

	if (!parsed && !parse->bad_key)
		parse->bad_key = field->key;
	return parsed;
}

/* Moves to the first key from here on. */
static inline void place_settle(struct place *place)
{
	while (!place->field->key && place->scope != place->last)
		place->field = (++place->scope)->fields;
	place->leaf = place->field->type == FIELD_MERGED ? place->field->fields : place->field;
}

static inline void place_advance(struct place *place)
{
	if (place->leaf == place->field || !(++place->leaf)->key) {
		place->field++;
		place_settle(place);
	}
}

static bool parse_at(struct parse *parse, const struct place *place)
{
	char **merged = (char **)(place->scope->object + place->field->offset);

	if (place->leaf == place->field)
		return parse_field(parse, place->field, place->scope->object);

	if (!*merged) {
		if (!adopt(parse, calloc(1, place->field->item_size), merged))
			return false;
		set_nulls(place->field->fields, *merged);
	}
	return parse_field(parse, place->leaf, *merged);
}

static bool parse_unexpected(struct parse *parse, struct place place)
{
	const char *key = scan_key(&parse->scan);

	if (!key)
		return false;
	while (place.leaf->key && !is_same(place.leaf->key, key))
		place_advance(&place);
	return place.leaf->key ? parse_at(parse, &place)
	                       : scan_skip_value(&parse->scan, SCAN_DEPTH_MAX);
}

/* phased writes keys in the order of the tables, so the text is first held against the next ones.
 */
static bool parse_object(struct parse *parse, const struct scope *scopes, size_t n_scopes)
{
	struct place first = { scopes, scopes + n_scopes - 1, scopes->fields, NULL }, expected;

	if (!scan_take(&parse->scan, '{'))
		return false;
	if (scan_take(&parse->scan, '}'))
		return true;

	place_settle(&first);
	expected = first;
	do {
		struct place place = expected;

		while (place.leaf->key && !scan_take_key(&parse->scan, place.leaf->key))
			place_advance(&place);
		if (!(place.leaf->key ? parse_at(parse, &place) : parse_unexpected(parse, first)))
			return false;
		if (place.leaf->key) {
			expected = place;
			place_advance(&expected);
		}
	} while (scan_take(&parse->scan, ','));
	return scan_take(&parse->scan, '}');
}

/* The type decides what the other keys mean, and need not come first. */
static const char *find_type(struct scan scan)
{
	if (!scan_take(&scan, '{'))
		return NULL;

	do {
		const char *key = scan_take_key(&scan, "type") ? "type" : scan_key(&scan);

		if (streq(key, "type"))
			return scan_string(&scan);
		if (!key || !scan_skip_value(&scan, SCAN_DEPTH_MAX))
			return NULL;
	} while (scan_take(&scan, ','));
	return NULL;
}

static bool parse_event(struct parse *parse, enum event_type type, struct event *event)
{
	const struct scope scopes[] = {
		{ event_common_fields, (char *)event },
		{ event_fields(type), (char *)&event->start },
	};

	memset(event, 0, sizeof(*event));
	set_nulls(scopes[1].fields, scopes[1].object);
	if (!parse_object(parse, scopes, ELEMENTSOF(scopes)) || !scan_is_at_end(&parse->scan))
		return false;
	parse->bad_key = "type"; /* if it came twice */
	return event->type == type;
}

int event_parse(struct event_parser *parser, const char *line, size_t size, struct event *ret,
                struct error *error)
{
	struct parse parse = { .parser = parser };
	struct event event;
	struct scan again;
	const char *type;

	free_blocks(parser);
	if (ARRAY_RESERVE(parser->text, parser->text_capacity, size + 1) < 0)
		return error_set(error, -ENOMEM, "%m");

	parse.scan = again = (struct scan){ .at = line, .end = line + size, .text = parser->text };
	type = find_type(parse.scan);
	if (type && parse_event(&parse, find_name(event_type_names, type), &event)) {
		*ret = event;
		return 0;
	}

	if (parse.out_of_memory)
		return error_set(error, -ENOMEM, "%m");
	if (!scan_skip_value(&again, SCAN_DEPTH_MAX) || !scan_is_at_end(&again))
		return error_set(error, -EBADMSG, "not JSON at column %td", again.at - line + 1);
	if (!type)
		return error_set(error, -EBADMSG, "not an event: it has no \"type\"");
	return error_set(error, -EBADMSG, "\"%s\" has a value of the wrong type", parse.bad_key);
}
