/* SPDX-License-Identifier: MIT */
#include "event/parse.h"
#include "event/write.h"
#include "test.h"
#include "util/fd.h"
#include "util/rng.h"
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <math.h>

static int parse(struct event_parser *parser, const char *line, struct event *ret,
                 struct error *error)
{
	return event_parse(parser, line, strlen(line), ret, error);
}

START_TEST(keys_come_in_any_order_and_spelling)
{
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	struct event event;

	ck_assert_int_eq(parse(&parser,
	                       " { \"new\" : [{\"type\":1}], \"blocked_ns\": 5, \"end_ns\" : 1.5e3,"
	                       " \"\\u0069ndex\": 9007199254740993, \"type\": \"iteration\" }\r\n",
	                       &event, NULL),
	                 0);
	ck_assert_int_eq(event.type, EVENT_ITERATION);
	ck_assert_uint_eq(event.iteration.index, 9007199254740993);
	ck_assert_uint_eq(event.iteration.end_ns, 1500);
	ck_assert_uint_eq(event.iteration.usage->blocked_ns, 5);
}
END_TEST

START_TEST(strings_become_valid_utf8)
{
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	struct event event;

	ck_assert_int_eq(parse(&parser,
	                       "{\"type\":\"start\",\"params\":{\"n\":12.5},"
	                       "\"host\":\"\\ud83d\\ude00\\u00e9é\\n\\/\\udc80\\u0000\"}",
	                       &event, NULL),
	                 0);
	ck_assert_str_eq(event.start.host, "😀éé\n/��");
	ck_assert_str_eq(event.start.params[0].value, "12.5");
	ck_assert(isnan(event.start.budget));
}
END_TEST

static const struct {
	const char *line;
	const char *message;
} bad_lines[] = {
	{ "{\"type\":\"gap\",}", "not JSON at column 15" },
	{ "{\"type\":\"gap\"} x", "not JSON at column 16" },
	{ "{\"type\":\"\xff\"}", "not JSON at column 10" },
	{ "[1]", "not an event: it has no \"type\"" },
	{ "{\"type\":\"gap\",\"count\":-1}", "\"count\" has a value of the wrong type" },
	{ "{\"type\":\"gap\",\"count\":99999999999999999999}",
	  "\"count\" has a value of the wrong type" },
	{ "{\"type\":\"start\",\"command\":[1]}", "\"command\" has a value of the wrong type" },
	{ "{\"type\":\"gap\",\"type\":\"start\"}", "\"type\" has a value of the wrong type" },
};

START_TEST(a_bad_line_is_told_why)
{
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	struct error error;
	struct event event;

	ck_assert_int_eq(parse(&parser, bad_lines[_i].line, &event, &error), -EBADMSG);
	ck_assert_str_eq(error.message, bad_lines[_i].message);
}
END_TEST

static json_t *make_object(struct rng *rng, const struct field *fields);

static json_t *make_value(struct rng *rng, const struct field *field, enum field_type type)
{
	json_t *items = NULL;
	size_t n_names = 1;

	switch (type) {
	case FIELD_BOOL:
	case FIELD_FLAG:
		return json_boolean(type == FIELD_FLAG || rng_below(rng, 2));
	case FIELD_REAL:
		return json_real(((double)rng_below(rng, 2000000000) - 1e9) / 1e6);
	case FIELD_HEX:
		return json_sprintf("0x%jx", (uintmax_t)rng_next(rng));
	case FIELD_STRING:
		return json_sprintf("\"\\\n\x1b\x7f\xc2\x9b é😀%d", (int)rng_below(rng, 100));
	case FIELD_ENUM:
		while (field->names[n_names + 1])
			n_names++;
		return json_string(field->names[1 + rng_below(rng, n_names)]);
	case FIELD_OBJECT:
		return make_object(rng, field->fields);
	case FIELD_LIST:
		items = json_array();
		for (uint64_t n = rng_below(rng, 4); n > 0; n--)
			json_array_append_new(items, make_value(rng, field, field->item_type));
		return items;
	case FIELD_DICTIONARY:
		return json_pack("{so}", "na\"me", make_value(rng, field, field->item_type));
	default:
		return json_integer(1 + (json_int_t)(rng_next(rng) >> (2 + rng_below(rng, 62))));
	}
}

static json_t *make_object(struct rng *rng, const struct field *fields)
{
	json_t *object = json_object();

	for (const struct field *field = fields; field->key; field++) {
		ck_assert_msg(!json_object_get(object, field->key), "%s is defined twice",
		              field->key);
		if (field->type == FIELD_MERGED)
			json_object_update_new(object, make_object(rng, field->fields));
		else
			json_object_set_new(object, field->key,
			                    make_value(rng, field, field->type));
	}
	return object;
}

/* Jansson is the second opinion: it writes the keys in another order, and reads what we write. */
START_TEST(every_key_of_every_event_survives_reading_and_writing)
{
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	struct rng rng = { _i };

	for (enum event_type type = EVENT_START; event_type_names[type]; type++) {
		CLEANUP(buffer_done) struct buffer written = { 0 };
		json_auto_t *json = make_object(&rng, event_common_fields), *again = NULL;
		CLEANUP(freep) char *line = NULL;
		struct event event;

		json_object_update_new(json, make_object(&rng, event_fields(type)));
		json_object_set_new(json, "type", json_string(event_type_names[type]));
		line = json_dumps(json, JSON_SORT_KEYS | JSON_ENSURE_ASCII);
		ck_assert_int_eq(parse(&parser, line, &event, NULL), 0);
		ck_assert_int_eq(event_write(&event, &written), 0);

		again = json_loadb(written.data, written.size, JSON_REJECT_DUPLICATES, NULL);
		ck_assert_msg(json_equal(json, again), "a %s event changed",
		              event_type_names[type]);
		ck_assert_ptr_eq(memchr(written.data, '\n', written.size),
		                 written.data + written.size - 1);
	}
}
END_TEST

START_TEST(bad_bytes_and_unknown_figures_are_written_as_json)
{
	CLEANUP(buffer_done) struct buffer line = { 0 };
	struct event event = {
		.type = EVENT_SOURCE,
		.seq = UINT64_MAX,
		.source = { .rate_hz = INFINITY, .reason = "a\xff\xed\xa0\x80\x1b" },
	};

	ck_assert_int_eq(event_write(&event, &line), 0);
	buffer_append(&line, "", 1);
	ck_assert_str_eq(line.data,
	                 "{\"type\":\"source\",\"seq\":9223372036854775807,\"time_ns\":0,\"pid\":0,"
	                 "\"rate_hz\":null,\"reason\":\"a\\ufffd\\ufffd\\ufffd\\ufffd\\u001b\"}\n");
}
END_TEST

/* Keys are a promise: each that a released log has is still known, with its value. */
START_TEST(a_released_log_keeps_all_its_keys)
{
	static char log[512 * KIB];
	CLEANUP(closep) int source = open(getenv("PHASED_SOURCE_DIR") ?: ".", O_PATH | O_CLOEXEC);
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	char *state;

	ck_assert_int_gt(file_read_text(source, "tests/data/format-1.jsonl", log, sizeof(log)), 0);
	for (char *line = strtok_r(log, "\n", &state); line; line = strtok_r(NULL, "\n", &state)) {
		CLEANUP(buffer_done) struct buffer written = { 0 };
		json_auto_t *old = json_loads(line, 0, NULL), *new = NULL;
		struct event event;
		const char *key;
		json_t *value;

		ck_assert_int_eq(parse(&parser, line, &event, NULL), 0);
		ck_assert_int_eq(event_write(&event, &written), 0);
		new = json_loadb(written.data, written.size, 0, NULL);
		json_object_foreach(old, key, value)
			ck_assert_msg(json_is_object(value) || json_is_array(value)
			                      ? json_object_get(new, key) != NULL
			                      : json_equal(value, json_object_get(new, key)),
			              "%s of %s changed", key, event_type_names[event.type]);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, keys_come_in_any_order_and_spelling);
	tcase_add_test(tests, strings_become_valid_utf8);
	tcase_add_loop_test(tests, a_bad_line_is_told_why, 0, ELEMENTSOF(bad_lines));
	tcase_add_loop_test(tests, every_key_of_every_event_survives_reading_and_writing, 1, 11);
	tcase_add_test(tests, bad_bytes_and_unknown_figures_are_written_as_json);
	tcase_add_test(tests, a_released_log_keeps_all_its_keys);
}
