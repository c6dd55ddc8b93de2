/* SPDX-License-Identifier: MIT */
#include "perf-writer.h"
#include "test.h"
#include <errno.h>

#define USER PERF_RECORD_MISC_USER
#define KERNEL_ADDRESS UINT64_C(0xffffffff81000000)
#define GROUP_READ \
	(PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static struct perf_decoder *decoder;
static struct buffer bytes;
static struct perf_decoded decoded;
static const struct record_sample *const sample = &decoded.record.sample;

static void set_up(void)
{
	ck_assert_int_eq(perf_decoder_new(PERF_ARCH_X86_64, &decoder), 0);
}

static void tear_down(void)
{
	perf_decoder_free(decoder);
	buffer_done(&bytes);
}

#define DECODE(type, misc, ...)                                       \
	(bytes.size = 0, PUT_RECORD(&bytes, type, misc, __VA_ARGS__), \
	 perf_decode(decoder, bytes.data, &decoded))
#define SAMPLE(misc, ...) ck_assert_int_eq(DECODE(PERF_RECORD_SAMPLE, misc, __VA_ARGS__), 0)

START_TEST(every_field_of_a_sample_is_found)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.sample_type = (PERF_SAMPLE_WEIGHT_STRUCT * 2 - 1) & ~PERF_SAMPLE_WEIGHT,
		.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST,
		.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
		.sample_regs_user = 1 << 8,
	};

	perf_decoder_add(decoder, &attr, NULL);
	SAMPLE(USER, 7, 0x401000, halves(10, 11), 5000, 0xbeef0, 7, 7, 1, 250000,
	       /* read */ 99, 7, 0, /* callchain */ 2, PERF_CONTEXT_USER, 0x401000,
	       /* raw */ halves(4, 0), /* branches */ 2, 0, 0x10, 0x20, 0, KERNEL_ADDRESS, 0x30, 0,
	       /* registers */ PERF_SAMPLE_REGS_ABI_64, 0x401004, /* stack */ 16, 0xabc, 0, 8,
	       /* weight */ halves(321, 9), PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, L3), 0, 0, 0);
	ck_assert_int_eq(decoded.record.pid, 10);
	ck_assert_int_eq(decoded.record.tid, 11);
	ck_assert_uint_eq(decoded.record.time_ns, 5000);
	ck_assert_uint_eq(perf_record_time(decoder, bytes.data), 5000);
	ck_assert_uint_eq(sample->ip, 0x401000);
	ck_assert_uint_eq(sample->period_ns, 250000);
	ck_assert_uint_eq(sample->n_branches, 2);
	ck_assert_uint_eq(sample->branches[0].to, 0x20);
	ck_assert_uint_eq(sample->branches[1].from, 0);
	ck_assert_uint_eq(sample->stack_size, 8);
	ck_assert_uint_eq(sample->stack[0], 0xbc);
	ck_assert(sample->has_address && !sample->store);
	ck_assert_uint_eq(sample->address, 0xbeef0);
	ck_assert_uint_eq(sample->latency_cycles, 321);
	ck_assert_int_eq(sample->level, MEMORY_LEVEL_L3);
}
END_TEST

START_TEST(a_kernel_sample_takes_its_ip_from_the_user_registers)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER,
		                        .sample_regs_user = 0xff01ff };
	static const uint64_t encoding_order[] = { 0xa, 0xc, 0xd, 0xb, 0x59, 0xb9, 0x51, 0xd1, 8 };

	perf_decoder_add(decoder, &attr, NULL);
	SAMPLE(PERF_RECORD_MISC_KERNEL, KERNEL_ADDRESS, PERF_SAMPLE_REGS_ABI_64, 0xa, 0xb, 0xc, 0xd,
	       0x51, 0xd1, 0xb9, 0x59, 0x401000, 8, 9, 10, 11, 12, 13, 14, 15);
	ck_assert(sample->kernel);
	ck_assert_uint_eq(sample->unsaved, 1 << 3 | 0xf << 12);
	ck_assert_uint_eq(sample->ip, 0x401000);
	ck_assert_mem_eq(sample->registers, encoding_order, sizeof(encoding_order));

	SAMPLE(USER, KERNEL_ADDRESS, PERF_SAMPLE_REGS_ABI_NONE);
	ck_assert_uint_eq(sample->ip, 0);
	ck_assert_ptr_null(sample->registers);
	ck_assert_int_eq(DECODE(PERF_RECORD_SAMPLE, USER, 1, PERF_SAMPLE_REGS_ABI_64), -EBADMSG);
}
END_TEST

START_TEST(a_multiplexed_group_is_scaled_unless_it_covers_some_cpus)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ,
		                        .read_format = GROUP_READ };

	perf_decoder_add(decoder, &attr,
	                 &(struct perf_meaning){ .hidden_counters = 1, .some_cpus = _i });
	SAMPLE(USER, halves(1, 1), 3, 1000, 1000, 5, 100, 200);
	ck_assert_uint_eq(sample->n_counters, 0);
	SAMPLE(USER, halves(1, 2), 3, 7, 7, 7, 7, 7);
	SAMPLE(USER, halves(1, 1), 3, 5000, 2000, 6, 110, 230);
	ck_assert_uint_eq(sample->n_counters, 2);
	ck_assert_double_eq(sample->counters[0], _i ? 10 : 40);
	ck_assert_double_eq(sample->counters[1], _i ? 30 : 120);
	ck_assert_uint_eq(sample->period_ns, _i ? 1000 : 4000);
}
END_TEST

START_TEST(an_address_counts_only_with_a_load_or_store)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC };

	perf_decoder_add(decoder, &attr, NULL);
	SAMPLE(USER, 0x1000, PERF_MEM_S(OP, NA));
	ck_assert(!sample->has_address);
	SAMPLE(USER, KERNEL_ADDRESS,
	       PERF_MEM_S(OP, STORE) | PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVL, MISS));
	ck_assert(sample->has_address && sample->store);
	ck_assert_uint_eq(sample->address, 0);
	ck_assert_int_eq(sample->level, MEMORY_LEVEL_UNKNOWN);
}
END_TEST

START_TEST(ids_tell_the_events_of_one_ring_apart)
{
	struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = 1,
	};

	perf_decoder_bind(decoder, 40, perf_decoder_add(decoder, &attr, NULL), 77);
	attr.sample_type |= PERF_SAMPLE_CPU;
	perf_decoder_bind(decoder, 41, perf_decoder_add(decoder, &attr, NULL), 0);

	SAMPLE(USER, 40, halves(1, 2), 900);
	ck_assert_int_eq(decoded.record.type, RECORD_MARK);
	ck_assert_uint_eq(decoded.record.mark.marker, 77);

	DECODE(PERF_RECORD_SWITCH,
	       PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, halves(1, 2), 950,
	       3, 41);
	ck_assert_int_eq(decoded.kind, PERF_KIND_SWITCH_PREEMPT);
	ck_assert_int_eq(decoded.record.tid, 2);
	ck_assert_uint_eq(decoded.record.time_ns, 950);
	ck_assert_uint_eq(perf_record_time(decoder, bytes.data), 950);

	DECODE(PERF_RECORD_LOST, 0, 41, 12, halves(1, 2), 960, 3, 41);
	ck_assert_int_eq(decoded.record.gap.reason, GAP_LOST);
	ck_assert_uint_eq(decoded.record.gap.count, 12);

	perf_decoder_unbind(decoder, 40);
	SAMPLE(USER, 40, halves(1, 2), 990);
	ck_assert_int_eq(decoded.kind, PERF_KIND_OTHER);
	ck_assert_int_eq(perf_decoder_add(decoder, &(struct perf_event_attr){ 0 }, NULL), -EPROTO);
}
END_TEST

START_TEST(a_mapping_has_its_path_and_build_id)
{
	perf_decoder_add(decoder, &(struct perf_event_attr){ 0 }, NULL);
	DECODE(PERF_RECORD_MMAP2, USER | PERF_RECORD_MISC_MMAP_BUILD_ID, halves(1, 1), 0x1000,
	       0x2000, 0x40, halves(20, 0x99), 0, 0, 0, text_word("/bin/a"));
	ck_assert_int_eq(decoded.kind, PERF_KIND_RECORD);
	ck_assert_uint_eq(decoded.record.mmap.end, 0x3000);
	ck_assert_str_eq(decoded.record.mmap.path, "/bin/a");
	ck_assert_uint_eq(decoded.record.mmap.build_id_size, 20);
	ck_assert_uint_eq(decoded.record.mmap.build_id[0], 0x99);

	DECODE(PERF_RECORD_MMAP, USER, halves(1, 1), KERNEL_ADDRESS, 0x1000, 0, text_word("vsys"));
	ck_assert_int_eq(decoded.kind, PERF_KIND_OTHER);
	ck_assert_int_eq(DECODE(PERF_RECORD_MMAP, USER, 1, 1, 1, 0, text_word("no end..")),
	                 -EBADMSG);
}
END_TEST

START_TEST(an_event_of_stores_outweighs_the_data_source)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC };

	perf_decoder_add(decoder, &attr, &(struct perf_meaning){ .stores = true });
	SAMPLE(USER, 0xbeef0, PERF_MEM_S(OP, LOAD));
	ck_assert(sample->has_address && sample->store);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, every_field_of_a_sample_is_found);
	tcase_add_test(tests, a_kernel_sample_takes_its_ip_from_the_user_registers);
	tcase_add_loop_test(tests, a_multiplexed_group_is_scaled_unless_it_covers_some_cpus, 0, 2);
	tcase_add_test(tests, an_address_counts_only_with_a_load_or_store);
	tcase_add_test(tests, an_event_of_stores_outweighs_the_data_source);
	tcase_add_test(tests, ids_tell_the_events_of_one_ring_apart);
	tcase_add_test(tests, a_mapping_has_its_path_and_build_id);
}
