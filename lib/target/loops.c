/* SPDX-License-Identifier: MIT */
#include "target/loops.h"
#include "arch/forest.h"
#include "target/counts.h"
#include "target/python/python.h"
#include "target/space.h"
#include "util/clock.h"

/* Past this, the job's forests are all dropped, and those still in use are made again. */
#define FORESTS_SIZE_MAX (4 * MIB)

/*
 * NULL for a function that cannot be read, which is remembered too. Also for the C library, OpenMP
 * and MPI: their loops hand out work or wait, and are never a program's steps.
 */
const struct forest *space_forest(struct space *space, const struct function *function)
{
	struct catalog *catalog = space->catalog;
	struct forest **slot = map_find(&catalog->forests, function->code);
	struct place place;

	if (slot)
		return *slot;

	place = space_place(space, function->start, false);
	if (place.function != function || !place.module || place.module->runtime != RUNTIME_NONE)
		return NULL;
	if (catalog->forests_size > FORESTS_SIZE_MAX)
		catalog_drop_forests(catalog);
	slot = map_ensure(&catalog->forests, function->code);
	if (!slot)
		return NULL;

	catalog->forests_size += 2 * sizeof(*slot);
	if (function->end - function->start <= DECODE_FUNCTION_SIZE_MAX &&
	    forest_new(module_code(place.module, function), function->start, slot) == 0)
		catalog->forests_size += forest_size(*slot);
	return *slot;
}

size_t space_loops_at(struct image *image, const struct function *function, uint64_t address,
                      struct code_loop *ret, size_t max)
{
	struct space *space = CONTAINER_OF(image, struct space, image);
	struct forest_loop loops[FOREST_DEPTH_MAX];
	const struct forest *forest;
	size_t n;

	if (python_answers_for(space, function))
		return python_loops_at(space, function, address, ret, max);

	forest = function->start ? space_forest(space, function) : NULL;
	n = forest ? forest_loops_at(forest, address - function->start, loops) : 0;
	n = MIN(n, max);
	for (size_t i = 0; i < n; i++)
		ret[i] = (struct code_loop){
			.code = function->code + loops[i].head,
			.function = function,
			.head = function->start + loops[i].head,
			.marker = function->start + loops[i].marker,
		};
	return n;
}

bool space_marker_named(struct image *image, const char *name, struct code_loop *ret)
{
	struct space *space = CONTAINER_OF(image, struct space, image);
	const struct function *function;

	if (python_marker_named(space, name, ret))
		return true;

	function = space_function_named(space, name);
	if (!function)
		return false;

	*ret = (struct code_loop){
		.code = function->code,
		.function = function,
		.head = function->start,
		.marker = function->start,
	};
	return true;
}

bool space_holds(struct image *image, const struct code_loop *loop)
{
	if (loop->bytecode)
		return python_holds(CONTAINER_OF(image, struct space, image), loop);
	return space_function_at(CONTAINER_OF(image, struct space, image), loop->marker) ==
	       loop->function;
}

bool space_progress(struct image *image, pid_t tid, const struct code_loop *loop,
                    struct progress *ret)
{
	struct space *space = CONTAINER_OF(image, struct space, image);
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	bool read = loop->bytecode ? python_place(space, tid, loop, ret) == PY_COUNTED
	                           : counts_read(space, tid, loop, ret);

	if (read && ret->time_ns == 0) {
		ret->read_from_ns = began_ns;
		ret->read_until_ns = clock_ns(CLOCK_MONOTONIC);
	}
	return read;
}
