/* SPDX-License-Identifier: MIT */

/*
 * Mappings come from records, and from the process's maps file where records leave a gap. Reading
 * that file costs about a microsecond a line and holds up the target's own mmap() calls, so samples
 * pay for it: however many mappings there are, the reads cost a fraction of what the samples do.
 */

#include "target/space.h"
#include "target/counts.h"
#include "target/debug.h"
#include "target/gauges.h"
#include "target/loops.h"
#include "target/name.h"
#include "target/python/python.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/hash.h"
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

/* In lines: what is earned, and what may be saved up for a burst of dlopen() calls. */
#define CREDIT_PER_SAMPLE 2
#define CREDIT_PER_S 500
#define CREDIT_MAX 8192

/* Opening the file costs as much as reading so many lines. */
#define OPEN_COST_LINES 64

/* With nothing amiss, the file is still read once in so many samples a line, to see it shrink. */
#define REFRESH_SAMPLES_PER_LINE 4

/* One sample in so many checks that its library was not swapped for another in the same place. */
#define VERIFY_SAMPLES 16
#define VERIFY_SIZE 32

#define MODULES_MAX 1024

static const struct function jit_code = { .code = 1, .name = "jit" };
static const struct function unknown_code = { .code = 2, .name = "unknown" };

static int open_memory(struct space *space)
{
	if (!space->memory_tried && space->reader)
		space->memory_fd =
			space->reader->open_proc(space->reader, space->pid, PROC_FILE_MEM);
	space->memory_tried = true;
	return space->memory_fd;
}

ssize_t space_read(struct space *space, uint64_t address, void *buffer, size_t size)
{
	ssize_t n;

	if (open_memory(space) < 0)
		return -EBADF;

	n = pread(space->memory_fd, buffer, size, address);
	return n < 0 ? -errno : n;
}

/* Once between two samples at most: a second read would hardly show more. */
void space_refresh(struct space *space)
{
	CLEANUP(closep) int fd = -1;

	if (!space->reader || space->credit <= 0 || space->read_samples == space->samples)
		return;

	fd = space->reader->open_proc(space->reader, space->pid, PROC_FILE_MAPS);
	space->credit -= OPEN_COST_LINES + (fd < 0 ? 0 : maps_read(space->maps, fd));
	space->read_samples = space->samples;
}

static bool is_replaced(struct space *space, const struct module *module, uint64_t ip)
{
	uint8_t mapped[VERIFY_SIZE], stored[VERIFY_SIZE];

	return module && module->binary &&
	       space_read(space, ip, mapped, VERIFY_SIZE) == VERIFY_SIZE &&
	       binary_read(module->binary, ip - module->bias, stored, VERIFY_SIZE) == VERIFY_SIZE &&
	       memcmp(mapped, stored, VERIFY_SIZE) != 0;
}

void space_note_sample(struct space *space, uint64_t ip, uint64_t time_ns)
{
	const struct mapping *mapping = maps_find(space->maps, ip);
	uint64_t seconds = less_by(time_ns, space->paid_ns) / NS_PER_S;

	space->samples++;
	space->paid_ns += seconds * NS_PER_S;
	space->credit = MIN(space->credit + CREDIT_PER_SAMPLE + (int64_t)seconds * CREDIT_PER_S,
	                    CREDIT_MAX);
	if (ip == 0)
		return;

	if (!mapping || !mapping->executable ||
	    (space->samples % VERIFY_SAMPLES == 0 && is_replaced(space, mapping->module, ip)) ||
	    space->samples - space->read_samples >
	            REFRESH_SAMPLES_PER_LINE * (space->maps->count + OPEN_COST_LINES))
		space_refresh(space);
}

/* A recording may name anything, and merely opening a device can act on it. */
static int open_local(const struct mapping *mapping)
{
	CLEANUP(closep)
	int fd = mapping->build_id_size > 0 ? open(mapping->path, O_PATH | O_CLOEXEC) : -1;

	return fd < 0 ? -ENOENT : fd_reopen_regular(fd);
}

static size_t open_local_debug(const char *path, const struct debuglink *link, int *ret)
{
	CLEANUP(closep) int root_fd = open("/", O_PATH | O_CLOEXEC);

	return debuglink_open(link, root_fd, path, ret);
}

static void seek_debug(struct space *space, const struct record_mmap *mmap, struct binary *binary)
{
	struct target_reader *reader = space->reader;
	int fds[DEBUGLINK_PLACES];
	struct debuglink link;
	size_t n;

	binary->debug_sought = true;
	if (!binary_look(binary) || !debug_wanted(binary, &link))
		return;

	n = reader ? reader->open_debug(reader, space->pid, mmap, &link, fds)
	           : open_local_debug(mmap->path, &link, fds);
	FOREACH(fd, fds, n)
		debug_offer(binary, *fd);
	binary->debug_missing = debug_missing(binary, mmap->path);
}

static struct binary *open_binary(struct space *space, const struct mapping *mapping)
{
	struct record_mmap mmap = { mapping->start, mapping->end, .path = mapping->path };
	struct binary *binary;
	int fd;

	if (streq(mapping->path, "[vdso]")) {
		if (open_memory(space) < 0 ||
		    binary_copy(space->memory_fd, mapping->start, mapping->end - mapping->start,
		                &binary) < 0)
			return NULL;
		return catalog_adopt(space->catalog, binary);
	}

	fd = space->reader ? space->reader->open_mapped(space->reader, space->pid, &mmap)
	                   : open_local(mapping);
	binary = fd < 0 ? NULL : catalog_open(space->catalog, fd);
	if (binary && mapping->build_id_size > 0 &&
	    !binary_has_build_id(binary, mapping->build_id, mapping->build_id_size))
		catalog_put(TAKE_PTR(binary));
	if (binary && !binary->debug_sought)
		seek_debug(space, &mmap, binary);
	return binary;
}

/* The same file in the same place keeps its module, and so its functions. */
static struct module *add_module(struct space *space, const struct mapping *mapping)
{
	struct module *module = module_new(mapping, open_binary(space, mapping));

	if (!module)
		return NULL;

	FOREACH(known, space->modules, space->n_modules)
		if ((*known)->binary == module->binary &&
		    (*known)->code_bias == module->code_bias && (*known)->bias == module->bias) {
			module_free(module);
			return *known;
		}
	if (ARRAY_RESERVE(space->modules, space->modules_capacity, space->n_modules + 1) < 0) {
		module_free(module);
		return NULL;
	}
	return space->modules[space->n_modules++] = module;
}

static struct module *module_of(struct space *space, struct mapping *mapping)
{
	if (!mapping || !mapping->executable || mapping->backing != REGION_BACKING_FILE)
		return NULL;
	if (!mapping->module && space->n_modules < MODULES_MAX)
		mapping->module = add_module(space, mapping);
	return mapping->module;
}

struct module *space_module_named(struct space *space, const char *pattern)
{
	char name[NAME_MAX + 1];
	struct mapping *mapping;

	LIST_FOREACH(mapping, &space->maps->list, link) {
		struct module *module;

		mapping_base_name(mapping, name, sizeof(name));
		module = fnmatch(pattern, name, FNM_EXTMATCH) == 0 ? module_of(space, mapping)
		                                                   : NULL;
		if (module && module->binary && binary_look(module->binary))
			return module;
	}
	return NULL;
}

uint64_t space_code(struct space *space, uint64_t address)
{
	const struct module *module = module_of(space, maps_find(space->maps, address));

	return address + (module ? module->code_bias : 0);
}

struct place space_place(struct space *space, uint64_t address, bool with_rule)
{
	struct mapping *mapping = maps_find(space->maps, address);
	struct module *module = module_of(space, mapping);
	struct place place = { .function = &unknown_code, .module = module, .code = address };

	if (!mapping || !mapping->executable)
		return place;

	place.start = mapping->start;
	place.end = mapping->end;
	if (!module) {
		place.function =
			mapping->backing == REGION_BACKING_FILE ? &unknown_code : &jit_code;
		return place;
	}

	place.code += module->code_bias;
	if (module->binary)
		place.site = catalog_site(space->catalog, module->binary, address - module->bias,
		                          with_rule);
	if (place.site && !place.site->function)
		space->lacks_symbols |= module->binary->functions.too_many;
	place.function = module_function(module, place.site ? place.site->function : 0);
	return place;
}

/* Only in binaries whose code has run. Their .bss lies beyond the file, in anonymous memory. */
static bool find_variable(struct space *space, uint64_t address, struct area *area)
{
	FOREACH(entry, space->modules, space->n_modules) {
		const struct module *module = *entry;
		struct binary *binary = module->binary;
		uint64_t within = address - module->bias;
		const struct mapping *code;
		struct symbol symbol;

		if (!binary || within < binary->start || within >= binary->end)
			continue;

		code = maps_find(space->maps, module->witness);
		if (!code || code->module != module || !binary_look(binary) ||
		    !symbols_variable_at(binary, within, &symbol))
			continue;

		name_readable(symbol.name, space->area_name, sizeof(space->area_name));
		area->start = symbol.start + module->bias;
		area->end = symbol.end + module->bias;
		area->variable = true;
		area->name = space->area_name;
		return true;
	}
	return false;
}

static bool area_at(struct image *image, uint64_t address, struct area *ret)
{
	struct space *space = CONTAINER_OF(image, struct space, image);
	const struct mapping *mapping = maps_find(space->maps, address);

	if (!mapping) {
		space_refresh(space);
		mapping = maps_find(space->maps, address);
	}
	if (!mapping)
		return false;

	*ret = (struct area){ mapping->start, mapping->end, mapping->backing, false, NULL };
	if (mapping->backing == REGION_BACKING_FILE) {
		mapping_base_name(mapping, space->area_name, sizeof(space->area_name));
		ret->name = space->area_name;
	}
	find_variable(space, address, ret);
	return true;
}

/* No record tells of an munmap(), but reading there fails. */
static bool is_unmapped(struct space *space, uint64_t address)
{
	uint8_t byte;

	return space_read(space, address, &byte, 1) == -EIO;
}

const struct function *space_function_at(struct space *space, uint64_t address)
{
	struct place place = space_place(space, address, false);

	return place.end == 0 || is_unmapped(space, address) ? NULL : place.function;
}

const struct function *space_function_named(struct space *space, const char *name)
{
	uint64_t best_address = 0, hash = hash_bytes(name, strlen(name));
	struct mapping *mapping;
	unsigned best = 0;

	space_refresh(space);
	LIST_FOREACH(mapping, &space->maps->list, link) {
		struct module *module = module_of(space, mapping);
		uint64_t address = 0;
		unsigned match;

		if (!module || !module->binary || module->lacks == hash ||
		    !binary_look(module->binary))
			continue;

		match = symbols_function_named(module->binary, name, &address);
		address += module->bias;
		if (match == 0) {
			module->lacks = hash;
			continue;
		}

		/* The system's libraries come last. On a tie, a program lies below its libraries.
		 */
		match += module->runtime == RUNTIME_SYSTEM ? 0 : NAME_MATCH_MAX;
		if ((match > best || (match == best && address < best_address)) &&
		    !is_unmapped(space, address)) {
			best = match;
			best_address = address;
		}
	}

	FOREACH(module, space->modules, best == 0 ? space->n_modules : 0)
		space->lacks_symbols |= (*module)->binary && (*module)->binary->functions.too_many;

	const struct function *function = best > 0 ? space_function_at(space, best_address) : NULL;

	return function && function->start != 0 ? function : NULL;
}

/* Nobody looks for their loop in libc or in CPython, whose lines are often there and slow to read.
 */
static bool locate(struct image *image, const struct function *function, uint64_t address,
                   struct source_line *ret)
{
	struct space *space = CONTAINER_OF(image, struct space, image);
	const struct module *module;
	struct place place;

	if (function->interpreted)
		return python_locate(space, function, address, ret);

	place = space_place(space, address, false);
	module = place.module;
	return place.function == function && place.site && module->runtime != RUNTIME_SYSTEM &&
	       !python_answers_for(space, function) && binary_look(module->binary) &&
	       lines_locate(module->binary, address - module->bias, ret);
}

struct space *space_new(pid_t pid, struct target_reader *reader, struct catalog *catalog,
                        struct space *parent)
{
	CLEANUP(maps_unrefp) struct maps *maps = maps_new(parent ? parent->maps : NULL);
	struct space *space = maps ? malloc(sizeof(*space)) : NULL;

	if (space)
		*space = (struct space){
			.image = { .area_at = area_at,
			           .loops_at = space_loops_at,
			           .marker_named = space_marker_named,
			           .holds = space_holds,
			           .progress = space_progress,
			           .locate = locate,
			           .gauge_loop = space_gauge_loop,
			           .gauge_mpi = space_gauge_mpi,
			           .gauge_allocator = space_gauge_allocator },
			.pid = pid,
			.reader = reader,
			.catalog = catalog,
			.maps = TAKE_PTR(maps),
			.memory_fd = -1,
			.credit = CREDIT_MAX,
			.samples = 1, /* so that the first read need not wait for one */
		};
	return space;
}

void space_free(struct space *space)
{
	if (!space)
		return;

	python_free(space->python);
	FOREACH(module, space->modules, space->n_modules)
		module_free(*module);
	free(space->modules);
	counts_done(space);
	map_done(&space->gauges);
	maps_unref(space->maps);
	closep(&space->memory_fd);
	free(space);
}
