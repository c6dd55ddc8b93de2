/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * One 64-bit ELF file, which may be hostile. Addresses are the file's own. It is mapped, its tables
 * are read on first use, and its pages are handed back now and then, so size costs little.
 */

#include "target/frames.h"
#include "target/lines.h"
#include "target/symbols.h"

struct binary {
	uint64_t key;      /* of this very file: different once it is rewritten */
	uint64_t identity; /* the same for every copy of it */
	uint64_t start;    /* of all that it loads */
	uint64_t end;
	bool decodable;    /* its code is x86-64 */
	bool lacks_python; /* it was searched for an interpreter */
	const uint8_t *build_id;
	size_t build_id_size;

	int fd; /* negative for an image taken from memory */
	uint8_t *bytes;
	size_t size;
	Elf *elf;
	const Elf64_Phdr *segments;
	size_t n_segments;
	bool looked; /* since its pages were last handed back */

	struct symbols functions;
	struct symbols variables;
	struct frames frames;
	struct lines lines;

	bool debug_sought;
	struct binary *debug; /* the separate file with its symbols, or NULL */
	char *debug_missing;  /* the path where that should be, if it would give names */
	unsigned users;
};

/* Takes the descriptor, also on failure. */
int binary_open(int fd, struct binary **ret);

/* Copies an image that lies whole in a process's memory, as the vDSO does. */
int binary_copy(int memory_fd, uint64_t address, size_t size, struct binary **ret);

void binary_free(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_free);

/* The `key` that a regular file would get. */
int binary_key(int fd, uint64_t *ret);

/* Comes before each look at the mapped bytes. Fails if the file has shrunk, which would be fatal.
 */
bool binary_look(struct binary *binary);

/* Hands back the pages that looks have made resident. */
void binary_release(struct binary *binary);

/* Mapped bytes, or NULL unless all of them are in the file. */
const void *binary_bytes(const struct binary *binary, uint64_t address, uint64_t size);

/* Copies bytes from the segment of `address` without making pages resident. Returns how many. */
size_t binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size);

const Elf64_Shdr *binary_section(const struct binary *binary, const char *name);

/* The executable segment that overlaps a range of the file, or NULL. */
const Elf64_Phdr *binary_code_segment(const struct binary *binary, uint64_t offset, uint64_t size);

/* Old recordings pad a short id with zeros. */
bool binary_has_build_id(const struct binary *binary, const uint8_t *id, size_t size);
