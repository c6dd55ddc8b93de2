/* SPDX-License-Identifier: MIT */
#include "analysis/phase/label.h"
#include "util/text.h"
#include <stdio.h>

/* Two names and a prefix fit in a label. */
#define NAME_WIDTH 56

/* A second function is named if it has a third of the first one's samples. */
#define SECOND_FACTOR 3

/* "libtorch_cpu" from "/usr/lib/libtorch_cpu.so.1.13". */
static struct label library_label(const struct function *function)
{
	const char *name = basename(function->library);
	const char *extension = strstr(name, ".cpython-") ?: strstr(name, ".so");
	struct label label;

	snprintf(label.text, sizeof(label.text), "%.*s",
	         extension && extension > name ? (int)(extension - name) : NAME_WIDTH, name);
	return label;
}

struct label function_label(const struct function *function)
{
	const char *offset = strrchr(function->name, '+');
	struct label label;

	if (function->named || !function->library || !offset)
		text_copy(label.text, sizeof(label.text), function->name);
	else
		snprintf(label.text, sizeof(label.text), "%.*s%.*s", NAME_WIDTH,
		         library_label(function).text, NAME_WIDTH, offset);
	return label;
}

/* Two addresses in a stripped file tell a person no more than the file's name. */
static struct label brief_label(const struct function *function)
{
	return function->named || !function->library ? function_label(function)
	                                             : library_label(function);
}

struct label profile_label(const struct profile *profile, uint64_t offset)
{
	struct profile_function hot[PROFILE_FUNCTIONS];
	size_t n = profile_rank(profile, hot);
	const char *mode = 2 * profile->kernel > profile->samples ? "kernel: " : "";
	struct label label = { "unknown" }, first, second;

	if (n == 0)
		return label;
	first = function_label(hot[0].function);
	if (streq(first.text, "kernel"))
		mode = "";

	if (n > 1 && hot[0].samples < SECOND_FACTOR * hot[1].samples) {
		first = brief_label(hot[0].function);
		second = brief_label(hot[1].function);
		if (!streq(first.text, second.text)) {
			snprintf(label.text, sizeof(label.text), "%s%.*s, %.*s", mode, NAME_WIDTH,
			         first.text, NAME_WIDTH, second.text);
			return label;
		}
	} else if (offset && hot[0].function->named) {
		snprintf(label.text, sizeof(label.text), "%s%.*s+%#jx", mode, NAME_WIDTH,
		         first.text, (uintmax_t)offset);
		return label;
	}
	snprintf(label.text, sizeof(label.text), "%s%.*s", mode, 2 * NAME_WIDTH, first.text);
	return label;
}
