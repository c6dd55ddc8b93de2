/* SPDX-License-Identifier: MIT */

/*
 * There is no list of a process's code objects. They are sought from a thread's frames, outermost
 * first, so that a script's own function wins over a library's: among the constants of their code,
 * then in their globals and in the classes and modules there, and last among all that were sampled.
 */

#include "target/python/search.h"
#include "target/python/dict.h"
#include "target/python/loops.h"
#include "util/parse.h"
#include <stdio.h>

#define READS_MAX 16384
#define CONSTANTS_MAX 4096
#define DEPTH_MAX 4
#define NAME_SIZE 256

enum match {
	MATCH_NONE,
	MATCH_PART,
	MATCH_WHOLE
};

struct search {
	struct py_interpreter *interpreter;
	char name[NAME_SIZE]; /* of the function, or of the file where there is a line */
	uint64_t line;
	struct map visited;
	enum match best;
	struct code_loop found;
};

/* Returns where in `text` the ending begins, or NULL. */
static const char *find_ending(const char *text, const char *ending, char separator)
{
	size_t length = strlen(text), size = strlen(ending);
	const char *start = length >= size ? text + length - size : NULL;

	return start && streq(start, ending) && (start == text || start[-1] == separator) ? start
	                                                                                  : NULL;
}

/* Up to 3.10 a code object does not know its class, which `owner` then names. */
static enum match match_name(const char *wanted, const struct py_code *code, const char *owner)
{
	const char *file = basename(code->function.library);
	char name[3 * NAME_SIZE];
	const char *start;
	int stem = snprintf(name, sizeof(name), "%.*s.", (int)MIN(strcspn(file, "."), NAME_SIZE),
	                    file);

	snprintf(name + stem, sizeof(name) - stem, "%s%s%s", owner ?: "", owner ? "." : "",
	         code->function.name);
	start = find_ending(name, wanted, '.');
	if ((start && start <= name + stem) || find_ending(wanted, name, '.'))
		return MATCH_WHOLE;
	return start ? MATCH_PART : MATCH_NONE;
}

/* A RESUME may be read again as it is specialised, and what precedes it only makes a generator. */
static uint32_t first_of_function(const struct py_bytecode *bytecode)
{
	for (uint32_t i = 0; i + 1 < bytecode->n_ops; i++)
		if (bytecode->ops[i].role == PY_ROLE_RESUME)
			return i + 1;
	return 0;
}

static void offer(struct search *search, enum match match, struct code_loop level)
{
	if (match > search->best) {
		search->best = match;
		search->found = level;
	}
}

/* A `def` is also a line of the code around it, which runs it only once. */
static void try_line(struct search *search, const struct py_code *code)
{
	const struct py_bytecode *bytecode = code->bytecode;
	int64_t line = (int64_t)search->line;
	uint32_t first = first_of_function(bytecode);

	if (code->function.line == line && code->function.name[0] != '<')
		offer(search, MATCH_WHOLE, py_level(code, first - (first > 0), first));
	FOREACH(loop, bytecode->loops, bytecode->n_loops)
		if (bytecode->ops[loop->statement].line == line && !loop->comprehension)
			offer(search, MATCH_WHOLE, py_level(code, loop->statement, loop->marker));
	for (uint32_t i = first; i < bytecode->n_ops; i++)
		if (bytecode->ops[i].line == line)
			offer(search, MATCH_PART, py_level(code, i, i));
}

static void try_code(struct search *search, struct py_code *code, const char *owner)
{
	struct py_codes *codes = &search->interpreter->codes;
	enum match match = MATCH_WHOLE;
	uint32_t first;

	if (search->line == 0)
		match = match_name(search->name, code,
		                   codes->heap->layout->minor <= 10 ? owner : NULL);
	else if (!find_ending(code->function.library, search->name, '/') ||
	         code->function.line > search->line)
		return;
	if (match <= search->best || !py_code_exists(codes, code) || !py_code_bytecode(codes, code))
		return;

	first = first_of_function(code->bytecode);
	if (search->line == 0)
		offer(search, match, py_level(code, first - (first > 0), first));
	else
		try_line(search, code);
}

static bool visits(struct search *search, uint64_t object, size_t depth)
{
	return object && search->best < MATCH_WHOLE && depth <= DEPTH_MAX &&
	       !map_find(&search->visited, object) && map_ensure(&search->visited, object);
}

static void search_code(struct search *search, struct py_code *code, const char *owner,
                        size_t depth)
{
	struct py_heap *heap = &search->interpreter->heap;
	CLEANUP(freep) uint64_t *constants = NULL;
	size_t n = 0;

	if (!code || !visits(search, code->object, depth))
		return;

	try_code(search, code, owner);
	constants = py_tuple(heap, code->constants, CONSTANTS_MAX, &n);
	FOREACH(constant, constants, n)
		if (py_kind(heap, *constant) == PY_CODE)
			search_code(search, py_code_at(&search->interpreter->codes, *constant),
			            code->function.name[0] == '<' ? NULL : code->function.name,
			            depth + 1);
}

/* Only the wanted function's code is read, unless it is sought by its line. */
static bool may_be_wanted(struct search *search, uint64_t key)
{
	const char *dot = strrchr(search->name, '.');

	return search->line > 0 ||
	       py_string_is(&search->interpreter->heap, key, dot ? dot + 1 : search->name);
}

static void search_dict(struct search *search, uint64_t dict, const char *owner, bool modules)
{
	struct py_heap *heap = &search->interpreter->heap;
	CLEANUP(freep) struct py_entry *entries = NULL;
	char name[NAME_SIZE];
	size_t n = 0;

	if (visits(search, dict, 0))
		entries = py_dict_entries(heap, dict, &n);
	FOREACH(entry, entries, n) {
		enum py_kind kind = py_kind(heap, entry->value);

		if (kind == PY_FUNCTION && may_be_wanted(search, entry->key))
			search_code(search,
			            py_code_at(&search->interpreter->codes,
			                       py_word(heap, entry->value,
			                               heap->layout->function.code)),
			            owner, DEPTH_MAX);
		else if (kind == PY_TYPE && !owner &&
		         py_string(heap, entry->key, name, sizeof(name)))
			search_dict(search, py_namespace(heap, entry->value), name, false);
	}

	/* A program's own modules are mostly imported after the large ones. */
	for (size_t i = n; modules && i-- > 0;)
		if (py_kind(heap, entries[i].value) == PY_MODULE)
			search_dict(search, py_namespace(heap, entries[i].value), NULL, false);
}

static void parse_name(struct search *search, const char *name)
{
	char *colon;

	snprintf(search->name, sizeof(search->name), "%s", name + (strncmp(name, "./", 2) ? 0 : 2));
	colon = strrchr(search->name, ':');
	if (colon && parse_count(colon + 1, &search->line) == 0 && search->line > 0)
		*colon = '\0';
}

bool py_marker_named(struct py_interpreter *interpreter, const struct py_identity *thread,
                     const char *name, struct code_loop *ret)
{
	struct search search = { .interpreter = interpreter, .visited = MAP_OF(bool) };
	struct py_heap *heap = &interpreter->heap;
	struct py_frames frames;

	parse_name(&search, name);
	if (!py_frames_read(&interpreter->codes, &interpreter->guide, thread, &frames))
		frames.n = 0;

	heap->reads_left = READS_MAX;
	for (size_t i = frames.n; i-- > 0;)
		search_code(&search, frames.frames[i].code, NULL, 0);
	for (size_t i = frames.n; i-- > 0;)
		search_dict(&search,
		            py_word(heap, frames.frames[i].address, heap->layout->frame.globals),
		            NULL, true);

	py_interpreter_begin(interpreter);
	for (struct py_code *code = interpreter->codes.newest; code; code = code->older)
		try_code(&search, code, NULL);

	map_done(&search.visited);
	if (search.best > MATCH_NONE)
		*ret = search.found;
	return search.best > MATCH_NONE;
}
