/* SPDX-License-Identifier: MIT */
/*
 * A sample is the fields of its event's sample_type, in the order in which the kernel's
 * perf_output_sample() writes them, which is not the order of their bits. Nothing after the data
 * source is of use here, so fields that later kernels append do no harm.
 */

#include "source/perf/sample.h"
#include "util/hash.h"

/* Threads come and go. Forgetting every stream costs each the counts of one sample. */
#define STREAMS_MAX 16384

/* bx and r12 to r15, which perf_get_regs_user() gives as -1 for an NMI in the kernel. */
#define X86_UNSAVED_IN_NMI 0xf008U

#define X86_REGISTER_IP 8
#define ARM64_REGISTER_PC 32

/* perf's number for each register of a record. On arm64 they are the same. */
static const uint8_t x86_registers[] = {
	0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23,
};

struct totals {
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t values[RECORD_COUNTERS_MAX];
	size_t n_values;
};

void sample_reader_init(struct sample_reader *reader, enum perf_arch arch)
{
	reader->arch = arch;
	reader->totals = MAP_OF(struct totals);
}

void sample_reader_done(struct sample_reader *reader)
{
	map_done(&reader->totals);
}

static uint64_t word_if(struct cursor *body, uint64_t present)
{
	return present ? cursor_u64(body) : 0;
}

static uint64_t user_address(const struct sample_reader *reader, uint64_t address)
{
	return perf_address_is_kernel(reader->arch, address) ? 0 : address;
}

static struct totals read_totals(const struct perf_layout *layout, struct cursor *body)
{
	uint64_t format = layout->attr.read_format;
	uint64_t first = cursor_u64(body);
	bool group = format & PERF_FORMAT_GROUP;
	struct totals totals = { 0 };

	totals.enabled_ns = word_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	totals.running_ns = word_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	for (uint64_t i = 0; i < (group ? first : 1) && !body->overrun; i++) {
		uint64_t value = group ? cursor_u64(body) : first;

		word_if(body, format & PERF_FORMAT_ID);
		word_if(body, format & PERF_FORMAT_LOST);
		if (i >= layout->meaning.hidden_counters && totals.n_values < RECORD_COUNTERS_MAX)
			totals.values[totals.n_values++] = value;
	}
	return totals;
}

/*
 * A thread's event is enabled only while the thread runs, so the time enabled between two samples
 * is CPU time. A multiplexed group counted for part of it, and is scaled up to the whole.
 */
static void count_since_previous(struct sample_reader *reader, const struct perf_layout *layout,
                                 uint64_t stream, const struct totals *now,
                                 struct record_sample *sample)
{
	struct totals *previous = map_find(&reader->totals, stream);

	if (previous) {
		uint64_t running_ns = less_by(now->running_ns, previous->running_ns);
		uint64_t enabled_ns = less_by(now->enabled_ns, previous->enabled_ns);
		uint64_t cpu_ns = layout->meaning.some_cpus ? running_ns : enabled_ns;
		double scale = running_ns && cpu_ns ? (double)cpu_ns / (double)running_ns : 1;

		for (size_t i = 0; i < now->n_values; i++)
			reader->counters[i] =
				scale * (double)less_by(now->values[i], previous->values[i]);
		sample->counters = reader->counters;
		sample->n_counters = now->n_values;
		sample->period_ns = cpu_ns;
	} else {
		if (reader->totals.count >= STREAMS_MAX)
			map_clear(&reader->totals);
		previous = map_ensure(&reader->totals, stream);
	}
	if (previous)
		*previous = *now;
}

/* Returns the innermost user address, or 0. */
static uint64_t read_callchain(struct cursor *body)
{
	uint64_t depth = cursor_u64(body);
	struct cursor chain = { .data = cursor_take(body, depth, sizeof(uint64_t)) };

	chain.left = chain.data ? depth * sizeof(uint64_t) : 0;
	while (chain.left > 0)
		if (cursor_u64(&chain) == PERF_CONTEXT_USER)
			return cursor_u64(&chain);
	return 0;
}

static void read_branches(struct sample_reader *reader, uint64_t type, struct cursor *body,
                          struct record_sample *sample)
{
	uint64_t count = cursor_u64(body);

	word_if(body, type & PERF_SAMPLE_BRANCH_HW_INDEX);
	if (count > body->left / sizeof(struct perf_branch_entry)) {
		body->overrun = true;
		return;
	}
	for (size_t i = 0; i < count; i++) {
		reader->branches[i].from = user_address(reader, cursor_u64(body));
		reader->branches[i].to = user_address(reader, cursor_u64(body));
		cursor_u64(body);
	}
	if (type & PERF_SAMPLE_BRANCH_COUNTERS)
		cursor_take(body, count, sizeof(uint64_t));
	sample->branches = reader->branches;
	sample->n_branches = count;
}

static int place_in(uint64_t mask, int number)
{
	return mask >> number & 1 ? __builtin_popcountll(mask & ((UINT64_C(1) << number) - 1)) : -1;
}

struct register_places register_places_of(enum perf_arch arch, uint64_t mask)
{
	struct register_places places = { .count = __builtin_popcountll(mask), .ip = -1 };

	if (arch == PERF_ARCH_ARM64)
		places.ip = place_in(mask, ARM64_REGISTER_PC);
	if (arch == PERF_ARCH_X86_64)
		places.ip = place_in(mask, X86_REGISTER_IP);

	places.has_general = places.ip >= 0 && arch == PERF_ARCH_NATIVE;
	for (size_t i = 0; i < RECORD_REGISTERS; i++) {
		int number = arch == PERF_ARCH_X86_64 ? x86_registers[i % ELEMENTSOF(x86_registers)]
		                                      : (int)i;
		int place = place_in(mask, number);

		places.has_general &= place >= 0;
		places.general[i] = place;
	}
	return places;
}

/* Returns the user's instruction pointer, or 0. */
static uint64_t read_registers(struct sample_reader *reader, const struct register_places *places,
                               struct cursor *body, struct record_sample *sample)
{
	uint64_t abi = cursor_u64(body), ip;
	const uint8_t *words;

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return 0;
	words = cursor_take(body, places->count, sizeof(ip));
	if (!words || places->ip < 0)
		return 0;

	sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	if (abi == PERF_SAMPLE_REGS_ABI_64 && places->has_general) {
		for (size_t i = 0; i < RECORD_REGISTERS; i++)
			memcpy(&reader->registers[i], words + places->general[i] * sizeof(ip),
			       sizeof(ip));
		sample->registers = reader->registers;
	}
	memcpy(&ip, words + places->ip * sizeof(ip), sizeof(ip));
	return ip;
}

static void read_stack(struct cursor *body, struct record_sample *sample)
{
	uint64_t room = cursor_u64(body);
	const uint8_t *stack = cursor_take(body, room, 1);
	uint64_t used = word_if(body, room);

	sample->stack_size = MIN(used, room);
	sample->stack = sample->stack_size > 0 ? stack : NULL;
}

/* A miss tells only where the data was not. Older kernels fill only the bit mask. */
static enum memory_level level_of(union perf_mem_data_src source)
{
	if (source.mem_lvl & PERF_MEM_LVL_MISS)
		return MEMORY_LEVEL_UNKNOWN;

	switch (source.mem_lvl_num) {
	case PERF_MEM_LVLNUM_L1:
	case PERF_MEM_LVLNUM_LFB:
		return MEMORY_LEVEL_L1;
	case PERF_MEM_LVLNUM_L2:
		return MEMORY_LEVEL_L2;
	case PERF_MEM_LVLNUM_L3:
	case PERF_MEM_LVLNUM_L4:
	case PERF_MEM_LVLNUM_ANY_CACHE:
		return MEMORY_LEVEL_L3;
	case PERF_MEM_LVLNUM_RAM:
	case PERF_MEM_LVLNUM_PMEM:
	case PERF_MEM_LVLNUM_CXL:
		return MEMORY_LEVEL_RAM;
	default:
		break;
	}

	if (source.mem_lvl & (PERF_MEM_LVL_L1 | PERF_MEM_LVL_LFB))
		return MEMORY_LEVEL_L1;
	if (source.mem_lvl & PERF_MEM_LVL_L2)
		return MEMORY_LEVEL_L2;
	if (source.mem_lvl & (PERF_MEM_LVL_L3 | PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2))
		return MEMORY_LEVEL_L3;
	if (source.mem_lvl & (PERF_MEM_LVL_LOC_RAM | PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2))
		return MEMORY_LEVEL_RAM;
	return MEMORY_LEVEL_UNKNOWN;
}

/* A sample may hold an address though it is no load or store: only the data source tells. */
static void read_access(const struct sample_reader *reader, uint64_t type, uint64_t address,
                        struct cursor *body, struct record_sample *sample)
{
	uint64_t weight = word_if(body, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	union perf_mem_data_src source = { .val = word_if(body, type & PERF_SAMPLE_DATA_SRC) };

	if (!address || !(source.mem_op & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE)))
		return;
	sample->has_address = true;
	sample->store = !(source.mem_op & PERF_MEM_OP_LOAD);
	sample->address = user_address(reader, address);
	sample->latency_cycles = (uint32_t)weight;
	sample->level = level_of(source);
}

static uint64_t clock_period_ns(const struct perf_event_attr *attr, uint64_t sampled_period)
{
	if (sampled_period > 0)
		return sampled_period;
	if (attr->freq && attr->sample_freq > 0)
		return UINT64_C(1000000000) / attr->sample_freq;
	return attr->sample_period;
}

void sample_read(struct sample_reader *reader, const struct perf_layout *layout, uint16_t misc,
                 struct cursor *body, struct perf_decoded *decoded)
{
	const struct perf_event_attr *attr = &layout->attr;
	struct record *record = &decoded->record;
	struct record_sample *sample = &record->sample;
	uint64_t type = attr->sample_type;
	uint64_t id, period, ip, chain_ip = 0, register_ip = 0;

	record->type = RECORD_SAMPLE;
	id = word_if(body, type & PERF_SAMPLE_IDENTIFIER);
	decoded->raw_ip = word_if(body, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID) {
		record->pid = (pid_t)cursor_u32(body);
		record->tid = (pid_t)cursor_u32(body);
	}
	record->time_ns = word_if(body, type & PERF_SAMPLE_TIME);
	decoded->raw_address = word_if(body, type & PERF_SAMPLE_ADDR);
	id |= word_if(body, type & PERF_SAMPLE_ID);
	word_if(body, type & PERF_SAMPLE_STREAM_ID);
	word_if(body, type & PERF_SAMPLE_CPU);
	period = word_if(body, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ) {
		struct totals totals = read_totals(layout, body);
		bool by_thread = attr->inherit || id == 0;

		count_since_previous(reader, layout, by_thread ? hash_pair(id, record->tid) : id,
		                     &totals, sample);
	}
	if (type & PERF_SAMPLE_CALLCHAIN)
		chain_ip = read_callchain(body);
	if (type & PERF_SAMPLE_RAW)
		cursor_take(body, cursor_u32(body), 1);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		read_branches(reader, attr->branch_sample_type, body, sample);
	if (type & PERF_SAMPLE_REGS_USER)
		register_ip = read_registers(reader, &layout->registers, body, sample);
	if (type & PERF_SAMPLE_STACK_USER)
		read_stack(body, sample);
	read_access(reader, type, decoded->raw_address, body, sample);

	if (perf_event_counts_time(attr))
		sample->period_ns = clock_period_ns(attr, period);
	sample->memory_only = layout->meaning.memory_only;
	sample->kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;

	sample->store |= sample->has_address && layout->meaning.stores;
	if (sample->kernel && reader->arch == PERF_ARCH_X86_64 && attr->type != PERF_TYPE_SOFTWARE)
		sample->unsaved = X86_UNSAVED_IN_NMI;

	/* An access belongs to the precise ip, and the registers to the later interrupt. */
	ip = sample->kernel ? 0 : user_address(reader, decoded->raw_ip);
	if (ip && sample->has_address)
		sample->registers = NULL;
	else if (register_ip)
		ip = register_ip;
	sample->ip = user_address(reader, ip ? ip : chain_ip);
}
