/* SPDX-License-Identifier: MIT */
/* Each test runs in a process of its own, so each can make libpfm4 believe in another CPU. */

#include "fake-machine.h"
#include "test.h"
#include <errno.h>

#define CORE 4
#define ATOM 10
#define IBS 11

static const struct perf_event_attr *sampler(const struct pmu_plan *plan, size_t group)
{
	ck_assert_uint_lt(group, plan->n_groups);
	return &plan->groups[group].events[plan->groups[group].sampler];
}

static struct pmu_plan choose(struct fake *fake)
{
	struct pmu_plan plan;
	struct error error;

	ck_assert_msg(fake_choose(fake, &plan, &error) == 0, "%s", error.message);
	return plan;
}

static void expect_refusal(struct fake *fake, int code, const char *words)
{
	struct pmu_plan plan;
	struct error error;

	ck_assert_int_eq(fake_choose(fake, &plan, &error), code);
	ck_assert_msg(strstr(error.message, words), "%s", error.message);
}

static void expect_pebs(const struct perf_event_attr *attr, uint32_t type, uint64_t config,
                        uint64_t latency)
{
	ck_assert_uint_eq(attr->type, type);
	ck_assert_uint_eq(attr->config, config);
	ck_assert_uint_eq(attr->config1, latency);
	ck_assert_uint_eq(attr->precise_ip, 2);
	ck_assert(attr->exclude_kernel);
	ck_assert(attr->sample_type & PERF_SAMPLE_ADDR);
	ck_assert(attr->sample_type & PERF_SAMPLE_DATA_SRC);
}

static const struct {
	enum fake_cpu cpu;
	uint64_t branches;
	uint64_t stores;
	size_t load_group_size;
} intel[] = {
	{ FAKE_SKYLAKE, 0x01c4, 0x82d0, 1 },
	{ FAKE_ICE_LAKE, 0x11c4, 0x82d0, 1 },
	{ FAKE_SAPPHIRE_RAPIDS, 0x11c4, 0x2cd, 2 },
};

START_TEST(intel_gets_branch_stacks_and_pebs)
{
	struct fake fake = { .cpu = intel[_i].cpu };
	struct pmu_plan plan = choose(&fake);

	ck_assert_str_eq(plan.code, "branch");
	ck_assert_str_eq(plan.memory, "pebs");
	ck_assert_str_eq(plan.reason, "");
	ck_assert_uint_eq(plan.n_groups, 3);
	ck_assert_uint_eq(sampler(&plan, 0)->config & 0xffff, intel[_i].branches);
	ck_assert_uint_eq(sampler(&plan, 0)->branch_sample_type,
	                  PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_COND);
	ck_assert_uint_eq(plan.n_counters, 4);
	ck_assert_uint_eq(plan.groups[0].n_events, 5);
	ck_assert_uint_eq(plan.groups[0].meaning.hidden_counters, 1);

	expect_pebs(sampler(&plan, 1), CORE, 0x1cd, 30);
	expect_pebs(sampler(&plan, 2), CORE, intel[_i].stores, 0);
	ck_assert_uint_eq(plan.groups[1].n_events, intel[_i].load_group_size);
	if (intel[_i].load_group_size == 2)
		ck_assert_uint_eq(plan.groups[1].events[0].config, 0x8203);
	ck_assert(plan.groups[1].meaning.memory_only);
}
END_TEST

START_TEST(alder_lake_gets_groups_for_each_kind_of_core)
{
	struct fake fake = { .cpu = FAKE_ALDER_LAKE };
	struct pmu_plan plan = choose(&fake);

	ck_assert_uint_eq(plan.n_groups, 6);
	for (size_t i = 0; i < 2; i++) {
		uint64_t pmu = (uint64_t)(i == 0 ? CORE : ATOM) << 32;

		ck_assert_uint_eq(sampler(&plan, i)->config,
		                  pmu | PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
		ck_assert_uint_eq(plan.groups[i].events[2].config,
		                  pmu | PERF_COUNT_HW_INSTRUCTIONS);
		ck_assert(plan.groups[i].meaning.some_cpus);
	}
	ck_assert_uint_eq(plan.groups[2].events[0].config, 0x8203);
	expect_pebs(sampler(&plan, 2), CORE, 0x1cd, 30);
	expect_pebs(sampler(&plan, 3), CORE, 0x2cd, 0);
	expect_pebs(sampler(&plan, 4), ATOM, 0x5d0, 30);
	expect_pebs(sampler(&plan, 5), ATOM, 0x6d0, 0);
	ck_assert_uint_eq(plan.groups[4].n_events, 1);
}
END_TEST

START_TEST(a_timer_on_a_hybrid_cpu_samples_once)
{
	struct fake fake = { .cpu = FAKE_ALDER_LAKE,
		             .options = { .code_source = "clock",
		                          .memory_source = "none",
		                          .events = "page-faults" } };

	ck_assert_uint_eq(choose(&fake).n_groups, 1);
	strcpy(fake.options.events, "page-faults,instructions");
	ck_assert_uint_eq(choose(&fake).n_groups, 2);
}
END_TEST

START_TEST(zen_3_samples_taken_branches_at_a_fixed_period)
{
	struct fake fake = { .cpu = FAKE_ZEN_3 };
	struct pmu_plan plan = choose(&fake);

	ck_assert_str_eq(plan.reason, "");
	ck_assert_uint_eq(sampler(&plan, 0)->config, 0xc4);
	ck_assert(!sampler(&plan, 0)->freq);
	ck_assert_uint_eq(sampler(&plan, 0)->branch_sample_type,
	                  PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY);
	ck_assert_str_eq(plan.memory, "ibs");
	ck_assert_uint_eq(sampler(&plan, 1)->type, IBS);
	ck_assert_uint_eq(sampler(&plan, 1)->config, 0);
	ck_assert(!sampler(&plan, 1)->exclude_kernel);
	ck_assert(!plan.groups[1].system_wide);
}
END_TEST

START_TEST(zen_3_without_stacks_samples_conditional_branches)
{
	struct fake fake = { .cpu = FAKE_ZEN_3, .stack_error = -EOPNOTSUPP };
	struct pmu_plan plan = choose(&fake);

	ck_assert_uint_eq(sampler(&plan, 0)->config & 0xffff, 0xd1);
	ck_assert_str_eq(plan.reason, "branch stacks: not supported by this PMU");
}
END_TEST

START_TEST(zen_4_filters_its_branches_and_its_ibs)
{
	struct fake fake = { .cpu = FAKE_ZEN_4 };
	struct pmu_plan plan = choose(&fake);

	ck_assert_str_eq(plan.reason, "");
	ck_assert_uint_eq(sampler(&plan, 0)->config & 0xffff, 0xd1);
	ck_assert(sampler(&plan, 0)->branch_sample_type & PERF_SAMPLE_BRANCH_COND);
	ck_assert_uint_eq(sampler(&plan, 1)->config2, 1);
	ck_assert(sampler(&plan, 1)->exclude_kernel);
	for (int rate_hz = 7; rate_hz < 100000000; rate_hz *= 7) {
		ck_assert_uint_eq(pmu_group_period(&plan.groups[1], rate_hz) % 16, 0);
		ck_assert_uint_ge(pmu_group_period(&plan.groups[1], rate_hz), 0x90);
	}
}
END_TEST

START_TEST(old_ibs_is_used_for_each_cpu_only_where_allowed)
{
	struct fake fake = { .cpu = FAKE_ZEN_3, .ibs_needs_cpu = true, .allow_system_wide = true };
	struct pmu_plan plan = choose(&fake);

	ck_assert_str_eq(plan.memory, "ibs");
	ck_assert(plan.groups[1].system_wide);

	fake.allow_system_wide = false;
	plan = choose(&fake);
	ck_assert_str_eq(plan.memory, "decode");
	ck_assert_str_eq(plan.reason, "ibs for one thread: refused by the PMU's driver");
}
END_TEST

START_TEST(a_user_who_may_not_see_the_kernel_gets_ibs_only_with_swfilt)
{
	struct fake fake = { .cpu = _i ? FAKE_ZEN_4 : FAKE_ZEN_3, .paranoid = 2 };
	struct pmu_plan plan = choose(&fake);

	ck_assert_str_eq(plan.code, "branch");
	ck_assert_str_eq(plan.memory, _i ? "ibs" : "decode");
	ck_assert_ptr_nonnull(strstr(plan.reason, "time in the kernel: not permitted"));
}
END_TEST

static const int refusals[] = { -ENOENT, -EOPNOTSUPP, -EINVAL, -ENODATA, -EACCES, -EBUSY, -ETIME };

START_TEST(each_refusal_steps_down_one_choice)
{
	struct fake fake = { .cpu = FAKE_SAPPHIRE_RAPIDS, .stack_error = refusals[_i] };
	struct pmu_plan plan = choose(&fake);

	ck_assert_str_eq(plan.code, "branch");
	ck_assert(!(sampler(&plan, 0)->sample_type & PERF_SAMPLE_BRANCH_STACK));

	fake.branch_error = fake.store_error = refusals[_i];
	plan = choose(&fake);
	ck_assert_str_eq(plan.code, "cycles");
	ck_assert_uint_eq(plan.groups[0].n_events, 4);
	ck_assert_uint_eq(plan.groups[0].meaning.hidden_counters, 0);
	ck_assert_str_eq(plan.memory, "pebs");
	ck_assert_uint_eq(plan.n_groups, 2);

	fake.hardware_error = refusals[_i];
	plan = choose(&fake);
	ck_assert(pmu_plan_is_timer(&plan));
	ck_assert_str_eq(plan.code, "clock");
	ck_assert_str_eq(plan.memory, "decode");
	ck_assert_uint_eq(plan.n_counters, 0);
	ck_assert_ptr_nonnull(strstr(plan.reason, "cycles: "));
	ck_assert_ptr_nonnull(strstr(plan.reason, "pebs: "));
}
END_TEST

START_TEST(default_counters_give_way_and_named_ones_do_not)
{
	struct fake fake = { .cpu = FAKE_ALDER_LAKE, .group_size_max = 3 };
	struct pmu_plan plan = choose(&fake);

	ck_assert_uint_eq(plan.n_counters, 2);
	ck_assert_str_eq(plan.counter_names[1], "instructions");
	ck_assert_str_eq(plan.reason, "more counters: refused by the PMU's driver");

	strcpy(fake.options.events, "cycles,instructions,cache-misses,branch-misses");
	expect_refusal(&fake, -EINVAL, "fewer or other events");
}
END_TEST

START_TEST(events_are_named_as_libpfm4_names_them)
{
	struct fake fake = { .cpu = FAKE_SKYLAKE,
		             .options.events =
		                     " MEM_LOAD_RETIRED:L3_MISS, ,MEM_LOAD_RETIRED:L3_MISS" };
	struct pmu_plan plan = choose(&fake);

	ck_assert_uint_eq(plan.n_counters, 1);
	ck_assert_uint_eq(plan.groups[0].events[1].config & 0xffff, 0x20d1);

	strcpy(fake.options.events, "NO_SUCH_EVENT");
	expect_refusal(&fake, -EINVAL, "'NO_SUCH_EVENT'");
	strcpy(fake.options.events, "UNHALTED_CORE_CYCLES:t=1");
	expect_refusal(&fake, -EINVAL, "no counter of one thread");
}
END_TEST

START_TEST(without_a_pmu_the_timer_reads_software_events)
{
	struct fake fake = { .cpu = FAKE_VIRTUAL };
	struct pmu_plan plan = choose(&fake);

	ck_assert(pmu_plan_is_timer(&plan));
	ck_assert_str_eq(plan.reason, "this machine has no PMU, as is usual in a virtual one");
	ck_assert_uint_eq(pmu_group_period(&plan.groups[0], 250), 4000000);

	strcpy(fake.options.events, "page-faults,context-switches");
	plan = choose(&fake);
	ck_assert(!pmu_plan_is_timer(&plan));
	ck_assert_uint_eq(plan.groups[0].events[1].config, PERF_COUNT_SW_PAGE_FAULTS);
	ck_assert(sampler(&plan, 0)->sample_type & PERF_SAMPLE_READ);
}
END_TEST

START_TEST(what_the_user_demands_is_never_replaced)
{
	expect_refusal(&(struct fake){ .options.code_source = "cycles" }, -ENOENT, "no PMU");
	expect_refusal(&(struct fake){ .options.memory_source = "pebs" }, -ENOENT, "no PMU");
	expect_refusal(&(struct fake){ .options.events = "instructions" }, -ENOENT,
	               "only software events");
	expect_refusal(&(struct fake){ .paranoid = 3 }, -EACCES, "perf_event_paranoid");
	expect_refusal(&(struct fake){ .cpu = FAKE_SKYLAKE, .options.memory_source = "ibs" },
	               -ENOENT, "leave out --memory");
}
END_TEST

START_TEST(tickless_cpus_get_no_frequency_unless_it_is_demanded)
{
	struct fake fake = { .cpu = _i ? FAKE_ZEN_4 : FAKE_ICE_LAKE, .nohz_full = "2-63" };
	struct pmu_plan plan = choose(&fake);

	ck_assert_str_eq(plan.code, "cycles");
	ck_assert_str_eq(plan.memory, _i ? "ibs" : "decode");
	ck_assert_ptr_nonnull(strstr(plan.reason, "nohz_full"));
	for (size_t i = 0; i < plan.n_groups; i++)
		ck_assert(!sampler(&plan, i)->freq);

	strcpy(fake.options.code_source, "branch");
	plan = choose(&fake);
	ck_assert_str_eq(plan.code, "branch");
}
END_TEST

START_TEST(only_what_phased_chose_can_be_given_up)
{
	struct fake fake = { .cpu = FAKE_ALDER_LAKE };
	struct pmu_plan plan = choose(&fake);

	ck_assert(!plan.groups[4].meaning.stores && plan.groups[5].meaning.stores);
	ck_assert_int_eq(pmu_plan_step_down(&plan, true), 0);
	ck_assert_str_eq(plan.code, "clock");
	ck_assert_uint_eq(plan.n_groups, 5);
	ck_assert_int_eq(pmu_plan_step_down(&plan, false), 0);
	ck_assert(pmu_plan_is_timer(&plan));
	ck_assert_int_eq(pmu_plan_step_down(&plan, true), -EALREADY);

	fake.options = (struct job_options){ .code_source = "cycles", .memory_source = "pebs" };
	plan = choose(&fake);
	ck_assert_int_eq(pmu_plan_step_down(&plan, true), -EALREADY);
	ck_assert_int_eq(pmu_plan_step_down(&plan, false), -EALREADY);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, tickless_cpus_get_no_frequency_unless_it_is_demanded, 0, 2);
	tcase_add_test(tests, only_what_phased_chose_can_be_given_up);
	tcase_add_loop_test(tests, intel_gets_branch_stacks_and_pebs, 0, ELEMENTSOF(intel));
	tcase_add_test(tests, alder_lake_gets_groups_for_each_kind_of_core);
	tcase_add_test(tests, a_timer_on_a_hybrid_cpu_samples_once);
	tcase_add_test(tests, zen_3_samples_taken_branches_at_a_fixed_period);
	tcase_add_test(tests, zen_3_without_stacks_samples_conditional_branches);
	tcase_add_test(tests, zen_4_filters_its_branches_and_its_ibs);
	tcase_add_test(tests, old_ibs_is_used_for_each_cpu_only_where_allowed);
	tcase_add_loop_test(tests, a_user_who_may_not_see_the_kernel_gets_ibs_only_with_swfilt, 0,
	                    2);
	tcase_add_loop_test(tests, each_refusal_steps_down_one_choice, 0, ELEMENTSOF(refusals));
	tcase_add_test(tests, default_counters_give_way_and_named_ones_do_not);
	tcase_add_test(tests, events_are_named_as_libpfm4_names_them);
	tcase_add_test(tests, without_a_pmu_the_timer_reads_software_events);
	tcase_add_test(tests, what_the_user_demands_is_never_replaced);
}
