/* SPDX-License-Identifier: MIT */
#include "view/text.h"
#include "insight/run.h"
#include "util/text.h"
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <wchar.h>

#define ELLIPSIS "..."

struct phrase phrase_format(const char *format, ...)
{
	struct phrase phrase;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
	va_end(arguments);
	text_printable(phrase.text);
	return phrase;
}

/* The bytes of printable text that fit into `columns`, which is lessened by their width. */
static size_t take_columns(const char *text, int *columns)
{
	size_t taken = 0;

	for (size_t size; (size = text_character_size(text + taken)) > 0; taken += size) {
		wchar_t character;
		int width =
			mbtowc(&character, text + taken, size) > 0 ? abs(wcwidth(character)) : 1;

		if (width > *columns)
			break;
		*columns -= width;
	}
	return taken;
}

struct phrase phrase_fit(const char *text, int columns)
{
	struct phrase phrase =
		phrase_format("%.*s", (int)(sizeof(phrase.text) - sizeof(ELLIPSIS)), text ?: "");
	const char *mark = columns > (int)strlen(ELLIPSIS) ? ELLIPSIS : "";
	int left = columns;

	if (phrase.text[take_columns(phrase.text, &left)]) {
		left = columns - (int)strlen(mark);
		memcpy(phrase.text + take_columns(phrase.text, &left), mark, strlen(mark) + 1);
	}
	return phrase;
}

struct phrase phrase_pad(const char *text, int columns)
{
	struct phrase phrase = phrase_fit(text, columns);

	take_columns(phrase.text, &columns);
	return phrase_format("%s%*s", phrase.text, MAX(columns, 0), "");
}

void print_hanging(const char *head, const char *text)
{
	struct phrase safe = phrase_format("%s", text);
	const char *rest = safe.text;
	int indent = (int)strlen(head);

	do {
		int columns = TEXT_COLUMNS - indent;
		size_t size = take_columns(rest, &columns);
		const char *space = rest[size] ? memrchr(rest, ' ', size + 1) : rest + size;

		size = space ? (size_t)(space - rest) : strcspn(rest, " ");
		printf("%*s%.*s\n", indent, rest == safe.text ? head : "", (int)size, rest);
		rest += size + strspn(rest + size, " ");
	} while (*rest);
}

static struct formatted add_plus(struct formatted number, double value)
{
	if (value > 0) {
		memmove(number.text + 1, number.text, sizeof(number.text) - 2);
		number.text[0] = '+';
		number.text[sizeof(number.text) - 1] = '\0';
	}
	return number;
}

struct formatted format_duration_change(double ns)
{
	return add_plus(format_duration(ns), ns);
}

struct formatted format_percent_change(double fraction)
{
	return add_plus(format_percent(fraction), fraction);
}

static double slowest_ns(const struct run_step *steps, size_t n)
{
	double most = 0;

	FOREACH(step, steps, n)
		most = MAX(most, run_step_ns(step));
	return most;
}

const char *text_level(double share)
{
	static const char *const bars[2][8] = {
		{ "_", "_", ".", "-", "=", "+", "*", "#" },
		{ "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	};

	return bars[streq(nl_langinfo(CODESET), "UTF-8")][(int)(7.49 * fmin(fmax(share, 0), 1))];
}

struct phrase phrase_sparkline(const struct run_step *steps, size_t n, int columns)
{
	size_t width = MIN(n, (size_t)MIN(columns, TEXT_COLUMNS));
	double top_ns = slowest_ns(steps, n), bottom_ns = INFINITY;
	struct phrase phrase = { "" };
	char *at = phrase.text;

	/* Steady steps stand at half height, so that a full bar always means a slow one. */
	FOREACH(step, steps, n)
		bottom_ns = MIN(bottom_ns, run_step_ns(step));
	top_ns = MAX(top_ns, 2 * bottom_ns);

	for (size_t i = 0; i < width; i++) {
		size_t from = i * n / width, to = (i + 1) * n / width;

		at = stpcpy(at, text_level(slowest_ns(steps + from, to - from) / top_ns));
	}
	return phrase;
}

struct phrase phrase_bar(double share, int columns)
{
	static const char *const cells[2][2] = { { "-", "#" }, { "░", "█" } };
	bool unicode = streq(nl_langinfo(CODESET), "UTF-8");
	int width = MIN(columns, TEXT_COLUMNS) - 2;
	struct phrase phrase = { "[" };
	char *at = phrase.text + 1;

	for (int i = 0; i < width; i++)
		at = stpcpy(at, cells[unicode][i + 1 <= share * width]);
	*at = ']';
	return phrase;
}

bool text_is_terminal(FILE *file)
{
	return isatty(fileno(file)) && !streq(getenv("TERM"), "dumb");
}
