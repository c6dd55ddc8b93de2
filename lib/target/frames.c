/* SPDX-License-Identifier: MIT */

/*
 * libdw interprets the call frame information, but does not tell the range of an FDE. That comes
 * from the sorted table in .eh_frame_hdr and the FDE's own header, in the one encoding that linkers
 * use: 32-bit offsets, from the table's header and from the field itself.
 */

#include "target/frames.h"
#include "target/binary.h"
#include "util/array.h"
#include <dwarf.h>
#include <sys/mman.h>

/* Without a table, libdw too reads and keeps every FDE. Static programs have a few MiB at most. */
#define UNINDEXED_SIZE_MAX (8 * MIB)

struct frames_entry {
	int32_t start;
	int32_t fde;
};

struct table_header {
	uint8_t version;
	uint8_t pointer_encoding;
	uint8_t count_encoding;
	uint8_t table_encoding;
	int32_t pointer;
	uint32_t count;
};

struct fde_header {
	uint32_t length; /* of what follows it */
	uint32_t cie;    /* 0 in a CIE */
	int32_t start;
	uint32_t size;
};

void frames_done(struct frames *frames)
{
	if (frames->cfi)
		dwarf_cfi_end(frames->cfi);
	free(frames->built);
}

static bool find_table(struct binary *binary, struct frames *frames)
{
	FOREACH(segment, binary->segments, binary->n_segments) {
		const struct table_header *header =
			binary_bytes(binary, segment->p_vaddr, sizeof(*header));

		if (segment->p_type != PT_GNU_EH_FRAME || !header || (uintptr_t)header % 4 != 0 ||
		    header->version != 1 ||
		    header->pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
		    header->count_encoding != DW_EH_PE_udata4 ||
		    header->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
		    !binary_bytes(binary, segment->p_vaddr,
		                  sizeof(*header) + header->count * sizeof(*frames->table)))
			continue;

		frames->origin = segment->p_vaddr;
		frames->table = (const struct frames_entry *)(header + 1);
		frames->n_entries = header->count;
		return true;
	}
	return false;
}

static bool read_fde(const struct binary *binary, uint64_t address, struct fde_header *ret)
{
	const void *bytes = binary_bytes(binary, address, sizeof(*ret));

	if (bytes)
		memcpy(ret, bytes, sizeof(*ret));
	return bytes;
}

static int compare_entries(const void *left, const void *right)
{
	const struct frames_entry *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static void build_table(struct binary *binary, struct frames *frames)
{
	const Elf64_Shdr *section = binary_section(binary, ".eh_frame");
	struct fde_header fde;
	size_t capacity = 0;

	if (!section || section->sh_size > UNINDEXED_SIZE_MAX)
		return;

	frames->origin = section->sh_addr;
	for (uint64_t at = 0; at < section->sh_size && read_fde(binary, frames->origin + at, &fde);
	     at += sizeof(fde.length) + fde.length)
		if (fde.length > 0 && fde.cie != 0 &&
		    ARRAY_RESERVE(frames->built, capacity, frames->n_entries + 1) == 0)
			frames->built[frames->n_entries++] = (struct frames_entry){
				.start = at + offsetof(struct fde_header, start) + fde.start,
				.fde = at,
			};
	if (frames->built)
		qsort(frames->built, frames->n_entries, sizeof(*frames->built), compare_entries);
	frames->table = frames->built;
}

bool frames_bounds(struct binary *binary, uint64_t address, uint64_t *ret_start, uint64_t *ret_end)
{
	struct frames *frames = &binary->frames;
	uint64_t start, fde_address;
	struct fde_header fde;
	size_t low = 0;

	if (!frames->loaded && !find_table(binary, frames))
		build_table(binary, frames);
	frames->loaded = true;

	for (size_t high = frames->n_entries; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (frames->origin + frames->table[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return false;

	start = frames->origin + frames->table[low - 1].start;
	fde_address = frames->origin + frames->table[low - 1].fde;
	if (!read_fde(binary, fde_address, &fde) ||
	    fde_address + offsetof(struct fde_header, start) + fde.start != start ||
	    address - start >= fde.size)
		return false;

	*ret_start = start;
	*ret_end = start + fde.size;
	return true;
}

static uint8_t register_of(uint64_t dwarf)
{
	static const uint8_t first[] = NATIVE_DWARF_REGISTERS;

	return dwarf < ELEMENTSOF(first) ? first[dwarf] : dwarf;
}

/* A register plus a constant. */
static bool parse_sum(const Dwarf_Op *op, struct frame_move *move)
{
	bool extended = op->atom == DW_OP_bregx;
	uint64_t number = extended ? op->number : (uint64_t)op->atom - DW_OP_breg0;
	int64_t offset = extended ? op->number2 : op->number;

	move->base = register_of(number);
	move->offset = offset;
	return number < RECORD_REGISTERS && move->offset == offset;
}

/*
 * Beside the plain sum, toolchains emit two expressions: a load, where the stack is realigned or a
 * signal came, and for the PLT "sp + 8 + (((ip & 15) >= n) << 3)".
 */
static bool parse_cfa(Dwarf_Frame *frame, uint64_t address, struct frame_move *move)
{
	Dwarf_Op *ops;
	size_t n;

	if (dwarf_frame_cfa(frame, &ops, &n) < 0 || n == 0 || !parse_sum(ops, move))
		return false;

	move->value = FRAME_CFA;
	if (n == 9 && move->offset == 8 && ops[1].atom == DW_OP_breg16 &&
	    ops[2].atom == DW_OP_lit15 && ops[5].atom == DW_OP_ge) {
		move->offset += (int)(address & 15) >= ops[4].atom - DW_OP_lit0 ? 8 : 0;
		return true;
	}
	move->load = n == 2 && ops[1].atom == DW_OP_deref;
	return n == 1 || move->load;
}

/* libdw puts the CFA first in every location in memory, also where the rest does not use it. */
static bool parse_save(const Dwarf_Op *ops, size_t n, struct frame_move *move)
{
	if (n == 1 && ops[0].atom == DW_OP_regx) {
		move->base = register_of(ops[0].number);
		return ops[0].number < RECORD_REGISTERS;
	}
	if (n > 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return false;

	move->load = true;
	if (n == 2 && ops[1].atom != DW_OP_plus_uconst)
		return parse_sum(&ops[1], move);

	move->base = FRAME_CFA;
	move->offset = n == 2 ? (int32_t)ops[1].number : 0;
	return true;
}

/* The return address comes first, as the unwinder reads ahead from there. */
static enum frame_kind parse_frame(Dwarf_Frame *frame, uint64_t address, struct frame_rule *rule)
{
	bool signal;

	if (dwarf_frame_info(frame, NULL, NULL, &signal) != NATIVE_DWARF_RETURN ||
	    !parse_cfa(frame, address, &rule->cfa))
		return FRAME_UNKNOWN;

	for (int number = NATIVE_DWARF_RETURN; number >= 0; number--) {
		bool ip = number == NATIVE_DWARF_RETURN;
		struct frame_move move = { .value = ip ? FRAME_RETURN_ADDRESS : register_of(number),
			                   .base = register_of(number) };
		Dwarf_Op storage[3], *ops;
		size_t n;

		if (!ip &&
		    (move.value == RECORD_REGISTER_SP || !(FRAME_PRESERVED >> move.value & 1)))
			continue;
		if (dwarf_frame_register(frame, number, storage, &ops, &n) < 0)
			return FRAME_UNKNOWN;

		/* It is undefined, or with no `ops` unchanged: a leaf leaves it in its register. */
		if (n == 0 && ip && (ops || number >= RECORD_REGISTERS))
			return FRAME_OUTERMOST;
		if (n > 0 && !parse_save(ops, n, &move))
			return FRAME_UNKNOWN;
		if (n > 0 || ip)
			rule->saves[rule->n_saves++] = move;
	}
	return signal ? FRAME_SIGNAL : FRAME_CALLED;
}

/*
 * gold puts the table's section after .eh_frame, where libdw overlooks it and reads every FDE: 30
 * ms for LLVM. While the sections have no names, it finds the table by its segment.
 */
static Dwarf_CFI *open_cfi(struct binary *binary)
{
	const Elf64_Shdr *table = binary_section(binary, ".eh_frame_hdr");
	const Elf64_Shdr *entries = binary_section(binary, ".eh_frame");
	Elf64_Ehdr *header = elf64_getehdr(binary->elf);
	Elf64_Half names;
	Dwarf_CFI *cfi;

	if (!table || !entries || table->sh_addr < entries->sh_addr ||
	    mprotect(binary->bytes, sizeof(*header), PROT_READ | PROT_WRITE) < 0)
		return dwarf_getcfi_elf(binary->elf);

	names = header->e_shstrndx;
	header->e_shstrndx = SHN_UNDEF;
	cfi = dwarf_getcfi_elf(binary->elf);
	header->e_shstrndx = names;
	return cfi;
}

struct frame_rule frames_rule(struct binary *binary, uint64_t address, bool *ret_empty)
{
	CLEANUP(freep) Dwarf_Frame *frame = NULL;
	struct frames *frames = &binary->frames;
	struct frame_rule rule = { 0 };
	Dwarf_Addr row_start, row_end;
	uint64_t start, end;

	*ret_empty = false;
	if (!binary->decodable || !frames_bounds(binary, address, &start, &end))
		return rule;

	if (!frames->cfi)
		frames->cfi = open_cfi(binary);
	if (!frames->cfi || dwarf_cfi_addrframe(frames->cfi, address, &frame) != 0)
		return rule;

	rule.kind = parse_frame(frame, address, &rule);
	dwarf_frame_info(frame, &row_start, &row_end, NULL);
	*ret_empty = rule.kind == FRAME_CALLED && frame_is_plain(&rule) && row_start == start &&
	             row_end == end;
	return rule;
}
