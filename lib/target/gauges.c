/* SPDX-License-Identifier: MIT */
#include "target/gauges.h"
#include "arch/trips.h"
#include "target/loops.h"
#include "target/mpi.h"

/* Below the stack pointer. It is in no copy, and has long been overwritten. */
#define RED_ZONE_BYTES 128

struct gauge {
	enum {
		GAUGE_LOOP,
		GAUGE_MPI,
		GAUGE_ALLOCATOR
	} kind;
	uint64_t function; /* the start of that with the loop */
	union {
		struct loop_entry entry;
		struct mpi_call call;
		unsigned factors; /* a bit for each argument of which the size is the product */
	};
};

struct hit_reader {
	struct term_reader reader;
	struct space *space;
	const struct record_mark *hit;
};

static bool add_gauge(struct space *space, uint64_t address, struct gauge gauge)
{
	struct gauge *slot;

	space->gauges.value_size = sizeof(gauge);
	slot = map_ensure(&space->gauges, address);
	if (slot)
		*slot = gauge;
	return slot;
}

bool space_gauge_loop(struct image *image, const struct code_loop *loop, struct loop_gauge *ret)
{
	struct space *space = CONTAINER_OF(image, struct space, image);
	const struct function *function = loop->function;
	const struct forest *forest = loop->bytecode ? NULL : space_forest(space, function);
	struct module *module = space_place(space, loop->head, false).module;
	struct trips trips;

	if (!forest || !module ||
	    !trips_find(module_code(module, function), forest, loop->head - function->start,
	                &trips))
		return false;

	*ret = (struct loop_gauge){ .stack_bytes = trips.stack_bytes, .round = trips.round };
	FOREACH(entry, trips.entries, trips.n_entries) {
		uint64_t address = function->start + entry->effect.at;

		if (!add_gauge(space, address,
		               (struct gauge){ GAUGE_LOOP, function->start, .entry = *entry }))
			return false;
		ret->entries[ret->n_entries++] = address;
	}
	return true;
}

bool space_gauge_mpi(struct image *image, struct mpi_library *ret)
{
	struct space *space = CONTAINER_OF(image, struct space, image);
	struct mpi_call calls[MPI_FUNCTIONS_MAX];

	if (!mpi_find(space, ret, calls))
		return false;

	for (size_t i = 0; i < ret->n_functions; i++)
		if (!add_gauge(space, ret->functions[i].address,
		               (struct gauge){ GAUGE_MPI, .call = calls[i] }))
			return false;
	return true;
}

bool space_gauge_allocator(struct image *image, struct allocator *ret)
{
	static const struct {
		const char *name;
		unsigned factors;
	} functions[ELEMENTSOF(ret->entries)] = {
		{ "malloc", 1 << 0 },
		{ "calloc", 1 << 0 | 1 << 1 },
		{ "posix_memalign", 1 << 2 },
	};
	struct space *space = CONTAINER_OF(image, struct space, image);
	struct module *libc = space_module_named(space, "libc@(.so.6|-2.*.so)");

	ret->n_entries = 0;
	if (!libc)
		return false;

	FOREACH(function, functions, ELEMENTSOF(functions)) {
		uint64_t address = symbols_defined(libc->binary, function->name, STT_FUNC, 0);

		if (address &&
		    add_gauge(space, address + libc->bias,
		              (struct gauge){ GAUGE_ALLOCATOR, .factors = function->factors }))
			ret->entries[ret->n_entries++] = address + libc->bias;
	}
	return ret->n_entries > 0;
}

static struct gauge_reading read_size(unsigned factors, const uint64_t *registers)
{
	static const uint8_t arguments[] = FRAME_ARGUMENTS;
	struct gauge_reading reading = { .known = true, .amount = 1 };

	for (; factors; factors &= factors - 1)
		reading.amount *= registers[arguments[__builtin_ctz(factors)]];
	return reading;
}

/* Beyond the copy of the stack, memory is read as it is now. A loop's bounds there seldom change.
 */
static bool read_memory(struct term_reader *reader, uint64_t address, void *buffer, size_t size)
{
	const struct hit_reader *self = CONTAINER_OF(reader, struct hit_reader, reader);
	uint64_t offset = address - self->hit->sp;

	if (offset < self->hit->stack_size && size <= self->hit->stack_size - offset)
		return memcpy(buffer, self->hit->stack + offset, size);

	return -offset > RED_ZONE_BYTES &&
	       space_read(self->space, address, buffer, size) == (ssize_t)size;
}

struct gauge_reading gauges_read(struct space *space, const struct record_mark *hit)
{
	const struct gauge *gauge = map_find(&space->gauges, hit->ip);
	struct hit_reader self = { .reader.read = read_memory, .space = space, .hit = hit };
	struct gauge_reading reading = { 0 };

	if (!gauge || !hit->registers)
		return reading;
	if (gauge->kind == GAUGE_MPI)
		return mpi_read(space, &gauge->call, hit);
	if (gauge->kind == GAUGE_ALLOCATOR)
		return read_size(gauge->factors, hit->registers);

	memcpy(self.reader.bases, hit->registers, RECORD_REGISTERS * sizeof(*hit->registers));
	self.reader.bases[TERM_FUNCTION] = gauge->function;
	reading.outer_left = trips_read_outer(&gauge->entry, &self.reader);
	reading.known = trips_read(&gauge->entry, &self.reader, &reading.amount);
	return reading;
}
