/* SPDX-License-Identifier: MIT */
#include "target/symbols.h"
#include "arch/decode.h"
#include "target/binary.h"
#include "target/name.h"
#include "util/array.h"

/* Bounds an index at 16 MiB. A larger .symtab gives way to .dynsym. */
#define SYMBOLS_MAX (1 << 20)

/* The resolvers of glibc are a few hundred bytes and choose among a dozen variants. */
#define RESOLVER_SIZE_MAX 1024
#define VARIANTS_MAX 32

#define VERSION_HIDDEN 0x8000

struct symbol_entry {
	uint64_t start;
	uint64_t index : 20; /* below SYMBOLS_MAX */
	uint64_t size : 44;  /* 0 for a variant of an indirect function: the symbol gives only its
	                        name */
};

void symbols_done(struct symbols *symbols)
{
	free(symbols->entries);
}

/* Returns the number of symbols. */
static size_t find_table(struct binary *binary, uint32_t type, struct symbols *symbols)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		const Elf_Data *data;

		if (!header || header->sh_type != type || header->sh_offset % 8 != 0)
			continue;
		if (header->sh_size / sizeof(Elf64_Sym) > SYMBOLS_MAX) {
			symbols->too_many = true;
			continue;
		}

		data = elf_rawdata(section, NULL);
		if (data && data->d_buf) {
			symbols->dynamic = type == SHT_DYNSYM;
			symbols->elf = binary->elf;
			symbols->table = data->d_buf;
			symbols->names = header->sh_link;
			return data->d_size / sizeof(Elf64_Sym);
		}
	}
	return 0;
}

static size_t find_best_table(struct binary *binary, struct symbols *symbols)
{
	size_t n = binary->debug ? find_table(binary->debug, SHT_SYMTAB, symbols) : 0;

	return n ?: find_table(binary, SHT_SYMTAB, symbols) ?: find_table(binary, SHT_DYNSYM, symbols);
}

static const char *name_of(const struct symbols *symbols, size_t index)
{
	const char *name = elf_strptr(symbols->elf, symbols->names, symbols->table[index].st_name);

	return name && *name ? name : NULL;
}

static bool defines(const Elf64_Sym *symbol, unsigned type)
{
	return ELF64_ST_TYPE(symbol->st_info) == type && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_shndx != SHN_ABS;
}

static void add(struct symbols *symbols, struct symbol_entry entry)
{
	if (symbols->n_entries < SYMBOLS_MAX &&
	    ARRAY_RESERVE(symbols->entries, symbols->capacity, symbols->n_entries + 1) == 0)
		symbols->entries[symbols->n_entries++] = entry;
}

/*
 * In a stripped glibc, memcpy and exp name only resolvers. The code that runs is one of the
 * functions whose addresses the resolver takes.
 */
static void add_variants(struct binary *binary, struct symbols *symbols, uint32_t index)
{
	const Elf64_Sym *resolver = &symbols->table[index];
	struct code code = { binary_bytes(binary, resolver->st_value, resolver->st_size),
		             MIN(resolver->st_size, RESOLVER_SIZE_MAX) };
	int64_t offsets[VARIANTS_MAX];
	size_t n = code.bytes && binary->decodable
	                   ? decode_references(code, offsets, ELEMENTSOF(offsets))
	                   : 0;

	FOREACH(offset, offsets, n)
		add(symbols, (struct symbol_entry){ resolver->st_value + *offset, index, 0 });
}

/* By radix, which takes a fifth of qsort()'s time for the 50,000 symbols of a compiler. */
static void sort_entries(struct symbols *symbols)
{
	size_t n = symbols->n_entries;
	CLEANUP(freep) struct symbol_entry *spare = malloc(MAX(n, 1) * sizeof(*spare));
	uint64_t differing = 0;

	if (!spare) {
		symbols->n_entries = 0;
		return;
	}

	FOREACH(entry, symbols->entries, n)
		differing |= entry->start ^ symbols->entries->start;
	for (unsigned shift = 0; shift < 64 && differing >> shift; shift += 8) {
		struct symbol_entry *sorted = spare;
		uint32_t next[UINT8_MAX + 2] = { 0 };

		FOREACH(entry, symbols->entries, n)
			next[(uint8_t)(entry->start >> shift) + 1]++;
		for (size_t digit = 1; digit < ELEMENTSOF(next); digit++)
			next[digit] += next[digit - 1];
		FOREACH(entry, symbols->entries, n)
			sorted[next[(uint8_t)(entry->start >> shift)]++] = *entry;
		spare = symbols->entries;
		symbols->entries = sorted;
	}
	symbols->capacity = n;
}

static void load(struct binary *binary, struct symbols *symbols, unsigned type)
{
	size_t n = find_best_table(binary, symbols);

	for (uint32_t i = 0; i < n; i++) {
		const Elf64_Sym *symbol = &symbols->table[i];

		if (defines(symbol, type) && (type == STT_FUNC || symbol->st_size > 0))
			add(symbols, (struct symbol_entry){ symbol->st_value, i, symbol->st_size });
		else if (type == STT_FUNC && defines(symbol, STT_GNU_IFUNC))
			add_variants(binary, symbols, i);
	}
	sort_entries(symbols);
	symbols->loaded = true;
}

/* Of aliases, the one that a programmer would write: malloc, not __libc_malloc. */
static bool is_plainer(const char *name, const char *other)
{
	return (COMPARE(strspn(name, "_"), strspn(other, "_"))
	                ?: COMPARE(strlen(name), strlen(other))) < 0;
}

/* The last symbol that starts at or before an address. It need not reach it. */
static struct symbol find(struct binary *binary, struct symbols *symbols, unsigned type,
                          uint64_t address, bool with_name)
{
	struct symbol best = { 0 };
	size_t low = 0, high;

	if (!symbols->loaded)
		load(binary, symbols, type);

	for (high = symbols->n_entries; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (symbols->entries[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && symbols->entries[low].start == symbols->entries[high - 1].start) {
		const struct symbol_entry *entry = &symbols->entries[low];
		const char *name = with_name ? name_of(symbols, entry->index) : NULL;

		best.start = entry->start;
		best.end = MAX(best.end, entry->start + entry->size);
		if (name && (!best.name || is_plainer(name, best.name)))
			best.name = name;
	}
	return best;
}

static bool find_function(struct binary *binary, uint64_t address, bool with_name,
                          struct symbol *ret)
{
	struct symbol symbol = find(binary, &binary->functions, STT_FUNC, address, with_name);
	uint64_t start, end;

	if (address < symbol.end) {
		*ret = symbol;
		return true;
	}
	if (!frames_bounds(binary, address, &start, &end))
		return false;

	*ret = (struct symbol){ symbol.start == start ? symbol.name : NULL, start, end };
	return true;
}

bool symbols_function_at(struct binary *binary, uint64_t address, struct symbol *ret)
{
	return find_function(binary, address, true, ret);
}

uint64_t symbols_function_start(struct binary *binary, uint64_t address)
{
	struct symbol symbol;

	return find_function(binary, address, false, &symbol) ? symbol.start : 0;
}

bool symbols_variable_at(struct binary *binary, uint64_t address, struct symbol *ret)
{
	struct symbol symbol = find(binary, &binary->variables, STT_OBJECT, address, true);

	if (!symbol.name || address >= symbol.end)
		return false;

	*ret = symbol;
	return true;
}

uint64_t symbols_defined(struct binary *binary, const char *name, unsigned type, uint64_t size_min)
{
	struct symbols symbols = { 0 };
	size_t n = find_table(binary, SHT_DYNSYM, &symbols) ?: find_best_table(binary, &symbols);

	for (size_t i = 0; i < n; i++)
		if (defines(&symbols.table[i], type) && symbols.table[i].st_size >= size_min &&
		    streq(name_of(&symbols, i), name))
			return symbols.table[i].st_value;
	return 0;
}

void symbols_visit(struct binary *binary, const char *prefix, bool imports,
                   void (*visit)(void *context, const char *name, uint64_t address), void *context)
{
	struct symbols symbols = { 0 };
	size_t n = find_table(binary, SHT_DYNSYM, &symbols);

	for (size_t i = 0; i < n; i++) {
		const Elf64_Sym *symbol = &symbols.table[i];
		const char *name =
			(symbol->st_shndx == SHN_UNDEF) == imports ? name_of(&symbols, i) : NULL;

		if (name && strncasecmp(name, prefix, strlen(prefix)) == 0)
			visit(context, name + strlen(prefix), symbol->st_value);
	}
}

/*
 * Whether it is only kept for old programs, as glibc's step() is: no new one can call it. .dynsym
 * says so in .gnu.version, and .symtab with one @ in the name, where the current version has two.
 */
static bool is_retired(const struct binary *binary, const struct symbols *symbols, size_t index)
{
	const Elf64_Shdr *versions =
		symbols->dynamic ? binary_section(binary, ".gnu.version") : NULL;
	const char *at = strchr(name_of(symbols, index), '@');
	Elf64_Versym version = 0;

	if (versions)
		binary_read(binary, versions->sh_addr + index * sizeof(version), &version,
		            sizeof(version));
	return version & VERSION_HIDDEN || (at && at[1] != '@');
}

unsigned symbols_function_named(struct binary *binary, const char *name, uint64_t *ret_address)
{
	struct symbols symbols = { 0 };
	size_t n = find_best_table(binary, &symbols);
	unsigned best = 0;

	for (size_t i = 0; i < n; i++) {
		const char *symbol =
			defines(&symbols.table[i], STT_FUNC) ? name_of(&symbols, i) : NULL;
		unsigned match = symbol ? name_match(symbol, name) : 0;

		if (match > best && !is_retired(binary, &symbols, i)) {
			best = match;
			*ret_address = symbols.table[i].st_value;
		}
	}
	return best;
}
