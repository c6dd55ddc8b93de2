/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The mappings of one process. The kernel reports no munmap(), so a mapping stays until another
 * covers it or until it has long been neither reported nor looked up.
 */

#include "model/record.h"
#include <sys/queue.h>

#define BUILD_ID_SIZE_MAX 20

struct module;

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t inode;        /* 0 until a listing has shown it */
	uint64_t seen;         /* the table's `additions` when it was last of interest */
	struct module *module; /* for the table's user; NULL at first */
	LIST_ENTRY(mapping) link;
	enum region_backing backing;
	bool executable;
	uint8_t build_id_size;
	uint8_t build_id[BUILD_ID_SIZE_MAX];
	char path[]; /* empty for anonymous memory */
};

struct maps {
	void *tree;
	LIST_HEAD(, mapping) list;
	struct mapping *recent[2]; /* the last found: data, code */
	size_t count;
	size_t listed; /* by the last maps_read() */
	uint64_t additions;
	uint64_t pruned; /* `additions` at that time */

	/* A fork copies nothing: the child looks in its parent's table for what its own lacks. */
	struct maps *parent;
	unsigned references;
};

/* `parent` may be NULL. */
struct maps *maps_new(struct maps *parent);
void maps_unref(struct maps *maps);
DEFINE_CLEANUP(struct maps *, maps_unref);

/* Each of the next three ends the life of earlier pointers to mappings. */
void maps_add(struct maps *maps, const struct record_mmap *mmap);

/* Adds all of a /proc/PID/maps. Returns the number of lines. */
size_t maps_read(struct maps *maps, int fd);

struct mapping *maps_find(struct maps *maps, uint64_t address);

/* A file's name without its folder and without the kernel's " (deleted)". */
void mapping_base_name(const struct mapping *mapping, char *name, size_t size);
