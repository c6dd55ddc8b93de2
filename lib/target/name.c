/* SPDX-License-Identifier: MIT */
#include "target/name.h"
#include "util/macro.h"
#include "util/text.h"
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include "compat/demangle.h"

/* The demangler refuses longer symbols, to bound its stack. */
#define SYMBOL_SIZE_MAX 1024

/* Substitutions let a short symbol print at any length. */
#define DEMANGLED_SIZE_MAX 4096

struct demangled {
	char text[DEMANGLED_SIZE_MAX];
	size_t length;
	jmp_buf full;
};

static void append(const char *text, size_t length, struct demangled *demangled)
{
	length = MIN(length, sizeof(demangled->text) - 1 - demangled->length);
	memcpy(demangled->text + demangled->length, text, length);
	demangled->length += length;
	demangled->text[demangled->length] = '\0';
}

/* The demangler has no way to be stopped, but in this form it allocates nothing. */
static void append_or_leave(const char *text, size_t length, void *context)
{
	struct demangled *demangled = context;

	append(text, length, demangled);
	if (demangled->length == sizeof(demangled->text) - 1)
		longjmp(demangled->full, 1);
}

static bool demangle(const char *symbol, struct demangled *demangled)
{
	if (setjmp(demangled->full))
		return true;
	return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append_or_leave, demangled);
}

static bool ends_with(const char *start, const char *end, const char *suffix)
{
	size_t length = strlen(suffix);

	return (size_t)(end - start) >= length && memcmp(end - length, suffix, length) == 0;
}

/* Drops all that is in brackets of any kind, but for the brackets that name an operator. */
static void drop_brackets(char *text)
{
	char *out = text;
	int depth = 0;

	for (const char *in = text; *in;) {
		if (depth == 0 && ends_with(text, out, "operator") && strchr("<>([-", *in)) {
			size_t length = strchr("([", *in) ? strnlen(in, 2) : strspn(in, "<>=-*");

			memmove(out, in, length);
			out += length;
			in += length;
			if (!*in)
				break;
		}
		if (strchr("<([{", *in))
			depth++;
		else if (depth > 0)
			depth -= strchr(">)]}", *in) != NULL;
		else
			*out++ = *in;
		in++;
	}
	*out = '\0';
}

static bool is_rust_hash(const char *part)
{
	return part[0] == 'h' && strlen(part) == 17 && strspn(part + 1, "0123456789abcdef") == 16;
}

/* Keeps the last two parts that say something. A lambda goes by the function that holds it. */
static void shorten(char *text, char *name, size_t size)
{
	const char *scope = NULL, *last = "";
	bool in_lambda = false;

	drop_brackets(text);
	for (char *part = text, *next; part; part = next) {
		next = strstr(part, "::");
		if (next) {
			*next = '\0';
			next += 2;
		}
		if (strncmp(part, "operator", strlen("operator")) != 0)
			part[strcspn(part, " ")] = '\0';
		if (*part && !is_rust_hash(part) && !(in_lambda && streq(part, "operator()"))) {
			scope = *last ? last : NULL;
			last = part;
		}
		in_lambda = !*part;
	}
	text_copy(name, size, scope);
	if (scope)
		text_copy(name + strlen(name), size - strlen(name), "::");
	text_copy(name + strlen(name), size - strlen(name), last);
}

/* Where "foo.constprop.0", "foo._omp_fn.1" or "foo@VERSION" ends. Go has dots within its names. */
static size_t stem_length(const char *symbol)
{
	static const char *const suffixes[] = {
		".cold",  ".part.",     ".isra.",      ".constprop.",   "._omp_fn.",
		".llvm.", ".lto_priv.", ".localalias", ".omp_outlined", "@"
	};
	size_t length = strlen(symbol);

	FOREACH(suffix, suffixes, ELEMENTSOF(suffixes)) {
		const char *found = strstr(symbol, *suffix);

		if (found && found > symbol)
			length = MIN(length, (size_t)(found - symbol));
	}
	return length;
}

void name_readable(const char *symbol, char *name, size_t size)
{
	struct demangled demangled;
	char stem[SYMBOL_SIZE_MAX], *procedure;

	demangled.length = 0;
	text_copy(stem, MIN(stem_length(symbol) + 1, sizeof(stem)), symbol);
	procedure = strncmp(stem, "__", 2) == 0 ? strstr(stem + 2, "_MOD_") : NULL;
	if (procedure) {
		append(stem + 2, procedure - stem - 2, &demangled);
		append("::", 2, &demangled);
		append(procedure + 5, strlen(procedure + 5), &demangled);
	} else if (!demangle(stem, &demangled)) {
		demangled.length = 0;
	}

	*name = '\0';
	if (demangled.length > 0)
		shorten(demangled.text, name, size);
	if (!*name)
		text_copy(name, size, stem);
}

/* Whether `tail` is the whole of `name` or its last parts. */
static bool is_tail(const char *name, const char *tail)
{
	const char *end = name + strlen(name);

	return ends_with(name, end, tail) &&
	       (streq(name, tail) || ends_with(name, end - strlen(tail), "::"));
}

unsigned name_match(const char *symbol, const char *wanted)
{
	const char *colon = strrchr(wanted, ':');
	char name[NAME_SIZE_MAX];
	size_t length = strlen(wanted);
	bool clone;

	/* Every mangling keeps the last part as it is, and this spares nearly all the demangling.
	 */
	if (!strstr(symbol, colon ? colon + 1 : wanted))
		return 0;
	if (streq(symbol, wanted))
		return NAME_MATCH_MAX;

	/* These pieces of a function are not entered once a call. */
	if (strstr(symbol, ".cold") || strstr(symbol, ".part.") || strstr(symbol, "omp_fn.") ||
	    strstr(symbol, ".omp_outlined"))
		return 0;

	name_readable(symbol, name, sizeof(name));
	clone = symbol[stem_length(symbol)] != '\0';
	if (streq(name, wanted) || (strchr(name, ':') && is_tail(wanted, name)))
		return 4 - clone;

	/* A method without its class, or a Fortran procedure without its underscore. */
	if (is_tail(name, wanted) ||
	    (strncmp(name, wanted, length) == 0 && streq(name + length, "_")))
		return 2 - clone;
	return 0;
}
