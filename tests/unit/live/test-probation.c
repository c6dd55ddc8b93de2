/* SPDX-License-Identifier: MIT */
#include "kernel/attr.h"
#include "rig.h"
#include "source/live/probation.h"
#include "util/fd.h"
#include <errno.h>

#define PERIOD_NS NS_PER_MS
#define CODE 0x401000
#define DATA 0x7f0000001000

static const struct {
	unsigned code_every; /* so many periods, or 0 for never */
	unsigned memory_every;
	uint64_t branch;
	uint64_t address;
	enum source_fault fault;
	unsigned memory_from;
} machines[] = {
	{ 1, 3, CODE + 64, DATA, SOURCE_FAULT_NONE, 0 },
	{ 1, 3, CODE + 64, DATA, SOURCE_FAULT_NONE, 1200 },
	{ 0, 3, CODE + 64, DATA, SOURCE_FAULT_CODE_RATE, 0 },
	{ 50, 3, CODE + 64, DATA, SOURCE_FAULT_CODE_RATE, 0 },
	{ 1, 3, CODE + MIB, DATA, SOURCE_FAULT_BRANCHES, 0 },
	{ 1, 0, CODE + 64, DATA, SOURCE_FAULT_MEMORY_RATE, 0 },
	{ 1, 3, CODE + 64, DATA + MIB, SOURCE_FAULT_ADDRESSES, 0 },
	{ 1, 3, CODE + 64, 0, SOURCE_FAULT_ADDRESSES, 0 },
};

START_TEST(each_kind_of_nonsense_is_named)
{
	char text[] =
		"00400000-00402000 r-xp 0 0:0 1 /a b\n7f0000000000-7f0000010000 rw-p 0 0:0 0\n";
	CLEANUP(fclosep) FILE *maps = fmemopen(text, strlen(text), "r");
	CLEANUP(probation_done) struct probation probation;
	const struct record_branch branch = { machines[_i].branch, machines[_i].branch };
	const struct record code = { RECORD_SAMPLE, 0, 7, 7,
		                     .sample = {
					     .ip = CODE, .branches = &branch, .n_branches = 1 } };
	const struct record memory = { RECORD_SAMPLE, 0, 7, 7,
		                       .sample = { .memory_only = true,
		                                   .has_address = machines[_i].address,
		                                   .address = machines[_i].address } };

	enum source_fault fault = SOURCE_FAULT_NONE;

	probation_init(&probation, true, true);
	for (unsigned i = 0; !fault && probation.memory; i++) {
		struct record usage = { RECORD_USAGE, 0, 7, 7,
			                .usage = { .has_thread = true, .user_ns = i * PERIOD_NS } };

		probation_take(&probation, &usage, PERIOD_NS);
		if (machines[_i].code_every && i % machines[_i].code_every == 0)
			probation_take(&probation, &code, PERIOD_NS);
		if (machines[_i].memory_every && i >= machines[_i].memory_from &&
		    i % machines[_i].memory_every == 0)
			probation_take(&probation, &memory, PERIOD_NS);
		rewind(maps);
		if (probation_is_due(&probation))
			fault = probation_judge(&probation, maps);
	}
	ck_assert_int_eq(fault, machines[_i].fault);
}
END_TEST

/* A machine whose sources open and never fire. The real opener serves all that is not a sampler. */
struct dead_pmu {
	struct handle_provider provider;
	struct handle_provider *real;
	struct handle_sources sources;
};

static void plan_dead_sources(struct pmu_plan *plan)
{
	plan->groups[0].events[0].type = PERF_TYPE_SOFTWARE;
	plan->groups[0].events[0].config = PERF_COUNT_SW_EMULATION_FAULTS;
	plan->groups[1] = plan->groups[0];
	plan->groups[1].meaning.memory_only = true;
	plan->n_groups = 2;
	plan->code_on_probation = plan->memory_on_probation = true;
	plan->user_only = plan->groups[0].events[0].exclude_kernel;
}

static int dead_pmu_open(struct handle_provider *provider, const struct handle_request *request,
                         struct handle_reply *reply)
{
	struct dead_pmu *pmu = CONTAINER_OF(provider, struct dead_pmu, provider);
	int r = 0;

	memset(reply, 0, sizeof(*reply));
	if (request->kind == HANDLE_STEP_DOWN)
		r = pmu_plan_step_down(&pmu->sources.plan, request->wants & STEP_DOWN_CODE);
	else if (request->kind != HANDLE_SAMPLER)
		r = pmu->real->open(pmu->real, request, reply);
	if (request->kind == HANDLE_SOURCES) {
		pmu->sources = reply->sources;
		plan_dead_sources(&pmu->sources.plan);
	}
	for (size_t i = 0; request->kind == HANDLE_SAMPLER && i < pmu->sources.plan.n_groups; i++) {
		struct perf_event_attr attr =
			attr_sampler(&pmu->sources, i, 0, request->period_ns, request->wants);
		int fd = attr_open(&attr, request->tid, -1);

		ck_assert_int_ge(fd, 0);
		reply->fds[reply->n_fds++] = fd;
	}
	reply->sources = pmu->sources;
	return r;
}

static void burn_each_step(void)
{
	for (;;) {
		rig_pause();
		rig_burn(200 * NS_PER_MS);
	}
}

START_TEST(a_job_steps_down_from_dead_sources_to_the_clock)
{
	CLEANUP(rig_done) struct rig rig;
	struct dead_pmu pmu = { .provider = { dead_pmu_open } };
	enum source_fault expected = SOURCE_FAULT_CODE_RATE;

	rig_fork(&rig, burn_each_step);
	rig.opener = opener_new(&(struct job_options){
		.code_source = "clock", .memory_source = "none", .no_bpf = _i == TRANSPORT_PERF });
	pmu.real = opener_provider(rig.opener);
	ck_assert_int_eq(live_new(&pmu.provider, rig.pid, false, &rig.live, NULL), 0);
	live_set_rate(rig.live, 500, false);
	for (int i = 0; i < 100 && rig_count(&rig, RECORD_FAULT, 0) < 2; i++)
		rig_step(&rig);

	ck_assert_uint_eq(rig_count(&rig, RECORD_FAULT, 0), 2);
	FOREACH(record, rig.records, rig.n_records)
		if (record->type == RECORD_FAULT) {
			ck_assert_int_eq(record->fault.fault, expected);
			expected = SOURCE_FAULT_MEMORY_RATE;
		}
	ck_assert(pmu_plan_is_timer(&live_sources(rig.live)->plan));
	ck_assert_uint_eq(rig_count(&rig, RECORD_EXEC, rig.pid), 1);

	rig.n_records = 0;
	rig_step(&rig);
	ck_assert_uint_gt(rig_count(&rig, RECORD_SAMPLE, rig.pid), 10);
	rig_detach(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_kind_of_nonsense_is_named, 0, ELEMENTSOF(machines));
	rig_add_test(tests, a_job_steps_down_from_dead_sources_to_the_clock);
}
