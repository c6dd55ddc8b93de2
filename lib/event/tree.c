/* SPDX-License-Identifier: MIT */
#include "event/tree.h"
#include <errno.h>

static int read_value(struct scan *scan, unsigned depth_left, json_t **ret);

static int read_member(struct scan *scan, unsigned depth_left, json_t *container)
{
	const char *key = NULL;
	json_t *value;
	int r;

	if (json_is_object(container)) {
		key = scan_string(scan);
		if (!key || !scan_take(scan, ':') || json_object_get(container, key))
			return -EBADMSG;
	}
	r = read_value(scan, depth_left, &value);
	if (r < 0)
		return r;
	r = key ? json_object_set_new(container, key, value)
	        : json_array_append_new(container, value);
	return r < 0 ? -ENOMEM : 0;
}

/* From just after the opening bracket. */
static int read_container(struct scan *scan, char closing, unsigned depth_left, json_t **ret)
{
	json_auto_t *container = closing == '}' ? json_object() : json_array();

	if (!container)
		return -ENOMEM;
	if (depth_left == 0)
		return -E2BIG;

	if (!scan_take(scan, closing)) {
		do {
			int r = read_member(scan, depth_left - 1, container);

			if (r < 0)
				return r;
		} while (scan_take(scan, ','));
		if (!scan_take(scan, closing))
			return -EBADMSG;
	}
	*ret = TAKE_PTR(container);
	return 0;
}

static int read_value(struct scan *scan, unsigned depth_left, json_t **ret)
{
	struct scan_number number;
	const char *text;

	if (scan_take(scan, '{'))
		return read_container(scan, '}', depth_left, ret);
	if (scan_take(scan, '['))
		return read_container(scan, ']', depth_left, ret);

	if (scan_peek(scan) == '"') {
		text = scan_string(scan);
		if (!text)
			return -EBADMSG;
		*ret = json_string_nocheck(text);
	} else if (scan_word(scan, "true")) {
		*ret = json_true();
	} else if (scan_word(scan, "false")) {
		*ret = json_false();
	} else if (scan_word(scan, "null")) {
		*ret = json_null();
	} else if (!scan_number(scan, &number)) {
		return -EBADMSG;
	} else if (number.integer) {
		*ret = json_integer((number.value < 0 ? -1 : 1) * (json_int_t)number.whole);
	} else {
		*ret = json_real(number.value);
	}
	return *ret ? 0 : -ENOMEM;
}

int tree_read(const char *text, size_t size, unsigned depth_max, json_t **ret, struct error *error)
{
	CLEANUP(freep) char *strings = malloc(size + 1);
	struct scan scan = { .at = text, .end = text + size, .text = strings, .strict = true };
	json_auto_t *value = NULL;
	int r = strings ? read_value(&scan, depth_max, &value) : -ENOMEM;

	if (r == -ENOMEM)
		return error_set(error, r, "%m");
	if (r == -E2BIG)
		return error_set(error, r, "it may nest at most %u deep", depth_max);
	if (r < 0 || !scan_is_at_end(&scan))
		return error_set(error, -EBADMSG, "not JSON, or a repeated key, at byte %td",
		                 scan.at - text + 1);
	*ret = TAKE_PTR(value);
	return 0;
}
