/* SPDX-License-Identifier: MIT */

/*
 * In the Itanium ABI a table is an offset, the address of a type_info, and the functions. The
 * second word of a type_info is the address of the mangled name. GNU ld leaves those addresses in
 * the file. Where a linker puts them only into relocations, nothing is found.
 */

#include "target/classes.h"
#include "target/name.h"
#include <ctype.h>
#include <stdio.h>

/* A search reads it all, and libraries with more mostly export their names. */
#define SECTION_SIZE_MAX (256 * KIB)

#define METHODS_MAX 256
#define MANGLED_SIZE 512

static bool is_code(const struct binary *binary, uint64_t address)
{
	FOREACH(segment, binary->segments, binary->n_segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    address - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

static bool name_class(const struct binary *binary, uint64_t type_info, char *name, size_t size)
{
	char mangled[MANGLED_SIZE] = "_Z", *text = mangled + strlen("_Z");
	uint64_t address;

	if (binary_read(binary, type_info + sizeof(address), &address, sizeof(address)) !=
	    sizeof(address))
		return false;

	/* A star marks a class that is local to its file. */
	binary_read(binary, address, text, 1);
	binary_read(binary, address + (*text == '*'), text, MANGLED_SIZE - sizeof("_Z"));
	name_readable(mangled, name, size);
	return (*text == 'N' || isdigit((unsigned char)*text)) && strncmp(name, "_Z", 2) != 0;
}

bool classes_name_method(const struct binary *binary, uint64_t function, char *name, size_t size)
{
	const Elf64_Shdr *section = binary_section(binary, ".data.rel.ro");
	const uint64_t *words = NULL;
	char class[NAME_SIZE_MAX];

	if (section && section->sh_size <= SECTION_SIZE_MAX)
		words = binary_bytes(binary, section->sh_addr, section->sh_size);
	if (!words || (uintptr_t)words % sizeof(*words) != 0)
		return false;

	for (size_t at = 2; at < section->sh_size / sizeof(*words); at++) {
		size_t first = at;

		if (words[at] != function)
			continue;

		/* Those of other files, and pure ones, are 0 until they are loaded. */
		while (first > 2 && at - first < METHODS_MAX &&
		       (words[first - 1] == 0 || is_code(binary, words[first - 1])))
			first--;
		if ((int64_t)words[first - 2] <= 0 &&
		    words[first - 1] - section->sh_addr < section->sh_size &&
		    name_class(binary, words[first - 1], class, sizeof(class))) {
			snprintf(name, size, "%.100s::method%zu",
			         strrchr(class, ':') ? strrchr(class, ':') + 1 : class,
			         at - first + 1);
			return true;
		}
	}
	return false;
}
