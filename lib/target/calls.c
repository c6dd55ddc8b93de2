/* SPDX-License-Identifier: MIT */
#include "target/calls.h"
#include "util/hash.h"

/* Code outside files may be rewritten, so a stretch of it goes by its bytes at either end. */
#define WITNESS_SIZE 32

/* Bound the search for a chain of tail calls. Past them, there may be one. */
#define EXITS_MAX 16
#define FUNCTIONS_MAX 24
#define FUNCTION_SIZE_MAX (8 * KIB)

/* Reads from a binary, which holds no debugger's breakpoints, or else from the process. */
struct text {
	struct code_reader reader;
	struct space *space;
	const struct module *module;
};

static size_t read_text(struct code_reader *reader, uint64_t address, void *buffer, size_t size)
{
	const struct text *text = CONTAINER_OF(reader, struct text, reader);
	const struct module *module = text->module;
	ssize_t n;

	if (module && module->binary)
		return module->binary->decodable
		               ? binary_read(module->binary, address - module->bias, buffer, size)
		               : 0;

	n = space_read(text->space, address, buffer, size);
	return MAX(n, 0);
}

static struct text text_at(struct space *space, const struct place *place)
{
	return (struct text){ { read_text }, space, place->module };
}

static uint64_t witness_at(struct text *text, uint64_t address)
{
	uint8_t bytes[WITNESS_SIZE];

	return hash_bytes(bytes, read_text(&text->reader, address, bytes, sizeof(bytes)));
}

static uint64_t witness_of(struct text *text, uint64_t first, uint64_t last)
{
	return hash_pair(witness_at(text, first), witness_at(text, last));
}

struct frame_rule calls_infer_rule(struct space *space, const struct place *place, uint64_t ip)
{
	const struct binary *binary = place->module ? place->module->binary : NULL;
	uint64_t owner = binary ? binary->key : (uint64_t)space->pid;
	uint64_t bias = binary ? place->module->bias : 0;
	struct text text = text_at(space, place);
	struct stretch *stretch = catalog_find_stretch(space->catalog, owner, ip - bias);
	struct frame_rule rule;
	uint64_t last;

	if (stretch &&
	    (binary || stretch->witness == witness_of(&text, stretch->first, stretch->last)))
		return stretch->rule;

	rule = frame_infer(&text.reader, ip, &last);
	stretch = stretch ?: catalog_add_stretch(space->catalog);
	if (stretch)
		*stretch = (struct stretch){ owner, ip - bias, last - bias,
			                     binary ? 0 : witness_of(&text, ip, last), rule };
	return rule;
}

struct chase {
	struct space *space;
	const struct function *callee;
	uint64_t visited[FUNCTIONS_MAX];
	size_t n_visited;
};

static bool reaches(struct chase *chase, struct transfer transfer)
{
	struct transfer exits[EXITS_MAX];
	const struct function *function;
	uint64_t address = transfer.address;
	struct place place;
	struct text text;
	size_t n;

	if (transfer.kind == TRANSFER_ANYWHERE ||
	    (transfer.kind == TRANSFER_SLOT && space_read(chase->space, transfer.address, &address,
	                                                  sizeof(address)) != sizeof(address)))
		return true;

	FOREACH(visited, chase->visited, chase->n_visited)
		if (*visited == address)
			return false;
	if (chase->n_visited == FUNCTIONS_MAX)
		return true;
	chase->visited[chase->n_visited++] = address;

	place = space_place(chase->space, address, false);
	function = place.function;
	text = text_at(chase->space, &place);
	if (function == chase->callee)
		return true;
	if (frame_stub_at(&text.reader, address, exits))
		return reaches(chase, exits[0]);
	if (function->start == 0 || function->end - function->start > FUNCTION_SIZE_MAX)
		return place.end != 0;

	n = frame_exits(&text.reader, function->start, function->end, exits, ELEMENTSOF(exits));
	FOREACH(exit, exits, n)
		if (reaches(chase, *exit))
			return true;
	return false;
}

bool calls_may_lead(struct space *space, uint64_t return_address, const struct function *callee)
{
	struct chase chase = { .space = space, .callee = callee };
	struct place place = space_place(space, return_address - 1, false);
	uint64_t key = hash_pair(place.code, callee->code);
	struct text text = text_at(space, &place);
	bool leads, *known = place.site ? map_find(&space->catalog->links, key) : NULL;
	struct transfer call;

	if (known)
		return *known;

	leads = frame_call_before(&text.reader, return_address, &call) && reaches(&chase, call);
	known = place.site ? catalog_add_link(space->catalog, key) : NULL;
	if (known)
		*known = leads;
	return leads;
}
