/* SPDX-License-Identifier: MIT */
#pragma once

/* The address space of one process, from a fork or exec to the next exec or its exit. */

#include "model/image.h"
#include "model/reader.h"
#include "target/module.h"
#include <limits.h>

struct space {
	struct image image;
	pid_t pid;
	struct target_reader *reader; /* NULL for a recording */
	struct catalog *catalog;
	struct maps *maps;

	struct module **modules;
	size_t n_modules;
	size_t modules_capacity;
	size_t n_searched; /* for an interpreter */
	struct python *python;

	struct map tallies; /* the last hit of each marker; see counts.c */
	struct map gauges;  /* by address; see gauges.c */

	int memory_fd;
	bool memory_tried;
	bool lacks_symbols; /* a function was not found in a file with too many symbols to read */
	int64_t credit;     /* lines of the maps file that may be read now */
	uint64_t paid_ns;   /* until when time has earned credit */
	uint64_t samples;
	uint64_t read_samples; /* `samples` when that file was last read */
	char area_name[NAME_MAX + 1];
};

/* Where an address lies in code. */
struct place {
	const struct function *function; /* never NULL */
	struct module *module;           /* NULL outside files */
	const struct site *site;         /* NULL outside binaries; lasts until the next question */
	uint64_t code;
	uint64_t start; /* of the executable mapping; both 0 where there is none */
	uint64_t end;
};

/* `parent` is the space that it was forked from, or NULL. */
struct space *space_new(pid_t pid, struct target_reader *reader, struct catalog *catalog,
                        struct space *parent);
void space_free(struct space *space);
DEFINE_CLEANUP(struct space *, space_free);

/* Counts a sample, and catches up with the process's mappings if its ip is in none. */
void space_note_sample(struct space *space, uint64_t ip, uint64_t time_ns);

/* Reads the process's mappings again, if its ration allows. */
void space_refresh(struct space *space);

struct place space_place(struct space *space, uint64_t address, bool with_rule);

/* The function whose code is mapped at an address now, or NULL. */
const struct function *space_function_at(struct space *space, uint64_t address);

/* By its symbol, mangled or not, or NULL. Slow: it may read every file of the process. */
const struct function *space_function_named(struct space *space, const char *name);

/* A binary whose base name matches a pattern, ready for a look; or NULL. */
struct module *space_module_named(struct space *space, const char *pattern);

/* As sample.code, and cheaper than a place. */
uint64_t space_code(struct space *space, uint64_t address);

/* From the live process. Returns the number of bytes, or a negative errno. */
ssize_t space_read(struct space *space, uint64_t address, void *buffer, size_t size);
