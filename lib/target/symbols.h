/* SPDX-License-Identifier: MIT */
#pragma once

/* A binary's functions or variables by address. Call binary_look() first. */

#include "util/macro.h"
#include <libelf.h>

struct binary;

struct symbol {
	const char *name; /* within the binary */
	uint64_t start;
	uint64_t end;
};

struct symbols {
	bool loaded;
	bool too_many; /* a table was passed over for its size */
	bool dynamic;
	Elf *elf; /* the binary's, or its debug file's */
	const Elf64_Sym *table;
	size_t names; /* the section that holds them */
	struct symbol_entry *entries;
	size_t n_entries;
	size_t capacity;
};

void symbols_done(struct symbols *symbols);

/* By symbols and by unwind tables. Where only the tables know the function, its name is NULL. */
bool symbols_function_at(struct binary *binary, uint64_t address, struct symbol *ret);

/* Quicker, as it reads no name. 0 for none. */
uint64_t symbols_function_start(struct binary *binary, uint64_t address);

bool symbols_variable_at(struct binary *binary, uint64_t address, struct symbol *ret);

/* The address of a symbol with that very name and type, or 0. A least size makes it quick. */
uint64_t symbols_defined(struct binary *binary, const char *name, unsigned type, uint64_t size_min);

/* Gives the rest of each name that it imports, or else exports, with a prefix in either case. */
void symbols_visit(struct binary *binary, const char *prefix, bool imports,
                   void (*visit)(void *context, const char *name, uint64_t address), void *context);

/* The function that best goes by a name. Returns its name_match(), which is 0 for none. */
unsigned symbols_function_named(struct binary *binary, const char *name, uint64_t *ret_address);
