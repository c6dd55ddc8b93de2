/* SPDX-License-Identifier: MIT */
#include "target/lines.h"
#include "target/binary.h"
#include <dwarf.h>
#include <gelf.h>

/* libdw inflates every compressed section at once, at about 5 ms a MiB. */
#define INFLATED_SIZE_MAX (64 * MIB)

/* Namespaces, modules, procedures and blocks within one another. */
#define SCOPES_MAX 32

void lines_done(struct lines *lines)
{
	dwarf_end(lines->dwarf);
	elf_end(lines->elf);
}

/* The old way to compress, by a name that begins with .zdebug, would hide the size from us. */
static bool is_affordable(Elf *elf)
{
	uint64_t size = 0;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
		GElf_Chdr compressed;

		if (!name || strncmp(name, ".zdebug", strlen(".zdebug")) == 0)
			return false;
		if (header->sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &compressed))
			size += MIN(compressed.ch_size, INFLATED_SIZE_MAX);
	}
	return size < INFLATED_SIZE_MAX;
}

static Dwarf *load(struct binary *binary)
{
	struct lines *lines = &binary->lines;

	if (!lines->loaded && binary->fd >= 0 && binary_section(binary, ".debug_line")) {
		lines->elf = elf_begin(binary->fd, ELF_C_READ_MMAP, NULL);
		if (lines->elf && is_affordable(lines->elf))
			lines->dwarf = dwarf_begin_elf(lines->elf, DWARF_C_READ, NULL);
	}
	lines->loaded = true;
	return lines->dwarf;
}

/* clang writes no .debug_aranges, which is all that libdw searches. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *ret)
{
	size_t header_size;

	if (dwarf_addrdie(dwarf, address, ret))
		return true;
	for (Dwarf_Off at = 0, next;
	     dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0; at = next)
		if (dwarf_offdie(dwarf, at + header_size, ret) && dwarf_haspc(ret, address) > 0)
			return true;
	return false;
}

/* An OpenMP region or a contained procedure is within a subprogram that does not hold its code. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *ret)
{
	Dwarf_Die child;

	if (depth == SCOPES_MAX || dwarf_child(scope, &child) != 0)
		return false;
	do {
		switch (dwarf_tag(&child)) {
		case DW_TAG_inlined_subroutine:
			*ret = child;
			if (dwarf_haspc(&child, address) > 0)
				return true;
			break;
		case DW_TAG_subprogram:
		case DW_TAG_lexical_block:
		case DW_TAG_namespace:
		case DW_TAG_module:
			if (dwarf_haspc(&child, address) > 0)
				return find_inlined(&child, address, depth + 1, ret);
			if (find_inlined(&child, address, depth + 1, ret))
				return true;
			break;
		default:
			break;
		}
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

static struct source_line line_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
	    dwarf_getsrcfiles(unit, &files, NULL) != 0)
		return (struct source_line){ 0 };
	return (struct source_line){ dwarf_filesrc(files, file, NULL, NULL), line };
}

static struct source_line line_of_instruction(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line;

	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct source_line){ 0 };
	return (struct source_line){ dwarf_linesrc(row, NULL, NULL), line };
}

bool lines_locate(struct binary *binary, uint64_t address, struct source_line *ret)
{
	Dwarf *dwarf = load(binary->debug ?: binary);
	struct source_line found;
	Dwarf_Die unit, inlined;

	if (!dwarf || !find_unit(dwarf, address, &unit))
		return false;

	found = find_inlined(&unit, address, 0, &inlined) ? line_of_call(&unit, &inlined)
	                                                  : line_of_instruction(&unit, address);
	if (!found.file || found.line == 0)
		return false;

	*ret = found;
	return true;
}
