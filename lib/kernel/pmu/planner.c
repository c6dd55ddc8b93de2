/* SPDX-License-Identifier: MIT */
/*
 * A hybrid CPU gets one group for each kind of core. A thread's group counts only while the thread
 * is on its kind, so together they cover it once.
 *
 * Where it can, a hardware event samples by frequency. The kernel then fits the period to the
 * program, which holds the cost whatever its rate of branches or misses. Each code sample reads its
 * group, whose time enabled tells the CPU time that the sample stands for.
 *
 * But one event with a frequency, of any process, starts the tick again on every nohz_full CPU.
 */

#include "kernel/pmu/planner.h"
#include "util/clock.h"
#include <math.h>

#define INITIAL_RATE_HZ 1000

/* For events that need a fixed period. A wrong guess is a wrong rate, which the budget corrects. */
#define CYCLES_PER_S 3e9
#define TAKEN_BRANCHES_PER_S 3e8

/* IBS ignores a period's low four bits. The least is far above what it and BRS accept. */
#define FIXED_PERIOD_STEP 16
#define FIXED_PERIOD_MIN 4096

/* Loads and stores come on top of the code samples, each at this share of their rate. */
#define PEBS_RATE_SHARE 0.5

/* Level 1 reports the next instruction, and Sapphire Rapids refuses level 3 for loads. */
#define PEBS_PRECISION 2

#define SAMPLE_BASE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define SAMPLE_CODE (SAMPLE_BASE | PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER)
#define SAMPLE_MEMORY (SAMPLE_BASE | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)

enum leader {
	LEADER_BRANCH_STACK,
	LEADER_BRANCH,
	LEADER_CYCLES,
	LEADER_CLOCK,
};

static const struct encoding timer = ENCODING_GENERIC(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
static const struct encoding nothing = ENCODING_GENERIC(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
static const struct encoding cycles =
	ENCODING_GENERIC(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
static const struct encoding branches =
	ENCODING_GENERIC(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);

uint64_t pmu_group_period(const struct pmu_group *group, double rate_hz)
{
	const struct perf_event_attr *sampler = &group->events[group->sampler];
	uint64_t period;

	if (sampler->freq)
		return (uint64_t)fmax(1, round(rate_hz * group->rate_share));
	if (perf_event_counts_time(sampler))
		return (uint64_t)(NS_PER_S / rate_hz);
	period = (uint64_t)(group->events_per_s / rate_hz);
	return MAX(FIXED_PERIOD_MIN, period - period % FIXED_PERIOD_STEP);
}

static struct perf_event_attr *add_event(struct pmu_group *group, struct encoding encoding,
                                         bool user_only)
{
	struct perf_event_attr *attr = &group->events[group->n_events++];

	*attr = (struct perf_event_attr){
		.size = sizeof(*attr),
		.type = encoding.type,
		.config = encoding.config[0],
		.config1 = encoding.config[1],
		.config2 = encoding.config[2],
		.sample_type = SAMPLE_BASE,
		.exclude_user = encoding.exclude_user,
		.exclude_kernel = encoding.exclude_kernel || user_only,
		.exclude_hv = user_only,
		.exclude_guest = encoding.type != PERF_TYPE_SOFTWARE,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	return attr;
}

/* Makes the group's newest event its sampler. */
static void set_sampler(struct pmu_group *group, uint64_t sample_type)
{
	struct perf_event_attr *attr = &group->events[group->n_events - 1];

	group->sampler = group->n_events - 1;
	attr->sample_type = sample_type;
	attr->sample_regs_user = sample_type & PERF_SAMPLE_REGS_USER ? PERF_USER_REGISTERS : 0;
	attr->freq = group->rate_share > 0;
	attr->sample_period = pmu_group_period(group, INITIAL_RATE_HZ);
}

struct pmu_group plan_timer(bool user_only)
{
	struct pmu_group group = { 0 };

	add_event(&group, timer, user_only);
	set_sampler(&group, SAMPLE_CODE);
	return group;
}

/* A generic event that names no PMU counts only on the first. A raw one belongs to one PMU. */
static struct encoding on_core(const struct pmu_machine *machine, const struct core_pmu *core,
                               struct encoding encoding)
{
	if (machine->n_cores < 2 || encoding.type == PERF_TYPE_SOFTWARE)
		return encoding;
	if (encoding.type != PERF_TYPE_HARDWARE && encoding.type != PERF_TYPE_HW_CACHE)
		return encoding.type == core->type ? encoding : nothing;
	encoding.config[0] |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
	return encoding;
}

static struct pmu_group hardware_leader(const struct pmu_machine *machine,
                                        const struct core_pmu *core, enum leader leader,
                                        bool user_only)
{
	bool stack = leader == LEADER_BRANCH_STACK && core->branch_stack;
	struct encoding encoding = branches;
	struct pmu_group group = { .rate_share = 1 };
	uint64_t filter = PERF_SAMPLE_BRANCH_COND;

	if (leader == LEADER_CYCLES) {
		encoding = cycles;
		if (machine->tickless)
			group = (struct pmu_group){ .events_per_s = CYCLES_PER_S };
	} else if (stack && core->brs.known) {
		encoding = core->brs;
		filter = PERF_SAMPLE_BRANCH_ANY;
		group = (struct pmu_group){ .events_per_s = TAKEN_BRANCHES_PER_S };
	} else if (machine->conditional_branches.known) {
		encoding = machine->conditional_branches;
	}

	add_event(&group, on_core(machine, core, encoding), user_only);
	set_sampler(&group, SAMPLE_CODE | (stack ? PERF_SAMPLE_BRANCH_STACK : 0));
	group.events[0].branch_sample_type = stack ? PERF_SAMPLE_BRANCH_USER | filter : 0;
	return group;
}

static void add_counters(struct pmu_group *group, const struct pmu_machine *machine,
                         const struct core_pmu *core, const struct wishes *wishes, size_t count)
{
	struct perf_event_attr *leader = &group->events[0];

	leader->sample_type |= PERF_SAMPLE_READ;
	leader->read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	group->meaning.hidden_counters = 1;

	for (size_t i = 0; i < count; i++) {
		struct encoding encoding = on_core(machine, core, wishes->counters.encodings[i]);

		/* Counters are few, so a leader that counts the first event serves for it. */
		if (i == 0 && encoding.type == leader->type &&
		    encoding.config[0] == leader->config && !encoding.exclude_user &&
		    !encoding.exclude_kernel)
			group->meaning.hidden_counters = 0;
		else
			add_event(group, encoding, wishes->user_only);
	}
}

static bool counts_on_core(const struct pmu_machine *machine, const struct counters *counters,
                           size_t count, const struct core_pmu *core)
{
	for (size_t i = 0; i < count; i++)
		if (on_core(machine, core, counters->encodings[i]).type != PERF_TYPE_SOFTWARE)
			return true;
	return false;
}

static struct choice *add_choice(struct choices *choices, const char *source, const char *detail)
{
	choices->items[choices->count] = (struct choice){ .source = source, .detail = detail };
	return &choices->items[choices->count++];
}

static void add_code_choice(const struct pmu_machine *machine, const struct wishes *wishes,
                            enum leader leader, size_t n_counters, struct choices *choices)
{
	static const char *const names[][2] = {
		[LEADER_BRANCH_STACK] = { "branch", "branch stacks" },
		[LEADER_BRANCH] = { "branch", "branch" },
		[LEADER_CYCLES] = { "cycles", "cycles" },
		[LEADER_CLOCK] = { "clock", "clock" },
	};
	struct choice *choice = add_choice(choices, names[leader][0], names[leader][1]);
	bool by_core = machine->n_cores > 1;

	/* A timer keeps to one kind of core only in a group with a counter of that kind. */
	for (size_t i = 0; i < machine->n_cores && leader == LEADER_CLOCK; i++)
		by_core &=
			counts_on_core(machine, &wishes->counters, n_counters, &machine->cores[i]);

	choice->n_counters = n_counters;
	choice->n_groups = by_core ? machine->n_cores : 1;
	for (size_t i = 0; i < choice->n_groups; i++) {
		const struct core_pmu *core = &machine->cores[i];
		struct pmu_group *group = &choice->groups[i];

		*group = leader == LEADER_CLOCK
		                 ? plan_timer(wishes->user_only)
		                 : hardware_leader(machine, core, leader, wishes->user_only);
		group->meaning.some_cpus = by_core;
		if (leader != LEADER_CLOCK || n_counters > 0)
			add_counters(group, machine, core, wishes, n_counters);
	}
}

void plan_code(const struct pmu_machine *machine, const struct wishes *wishes, struct choices *ret)
{
	const struct counters *counters = &wishes->counters;
	enum leader first = machine->cores[0].branch_stack ? LEADER_BRANCH_STACK : LEADER_BRANCH;

	ret->count = 0;
	for (enum leader leader = first; leader < LEADER_CLOCK && machine->n_cores > 0; leader++) {
		add_code_choice(machine, wishes, leader, counters->count, ret);
		if (!counters->demanded) {
			add_code_choice(machine, wishes, leader, 2, ret);
			add_code_choice(machine, wishes, leader, 0, ret);
		}
	}
	add_code_choice(machine, wishes, LEADER_CLOCK, counters->demanded ? counters->count : 0,
	                ret);
}

/* Where a core offers the auxiliary event, loads tell their data source only in its group. */
static struct pmu_group *add_pebs_group(struct choice *choice, struct encoding aux,
                                        struct encoding event)
{
	struct pmu_group *group = &choice->groups[choice->n_groups++];

	*group = (struct pmu_group){ .meaning.memory_only = true, .rate_share = PEBS_RATE_SHARE };
	if (aux.known)
		add_event(group, aux, true);
	add_event(group, event, true)->precise_ip = PEBS_PRECISION;
	set_sampler(group, SAMPLE_MEMORY);
	return group;
}

static void add_pebs_choice(const struct pmu_machine *machine, bool stores, struct choices *choices)
{
	struct choice *choice = add_choice(choices, "pebs", stores ? "pebs stores" : "pebs");

	for (size_t i = 0; i < machine->n_cores; i++) {
		const struct core_pmu *core = &machine->cores[i];

		if (core->loads.known)
			add_pebs_group(choice, core->loads_aux, core->loads);
		if (core->loads.known && core->stores.known && stores)
			add_pebs_group(choice, (struct encoding){ 0 }, core->stores)
				->meaning.stores = true;
	}
	if (choice->n_groups == 0)
		choices->count--;
}

/* IBS refuses every exclude bit, but for the kernel's and the hypervisor's under swfilt. */
static struct pmu_group *add_ibs_choice(struct encoding encoding, bool user_only,
                                        const char *detail, struct choices *choices)
{
	struct choice *choice = add_choice(choices, "ibs", detail);
	struct pmu_group *group = &choice->groups[choice->n_groups++];

	*group = (struct pmu_group){ .meaning.memory_only = true, .events_per_s = CYCLES_PER_S };
	add_event(group, encoding, user_only)->exclude_guest = 0;
	set_sampler(group, SAMPLE_MEMORY);
	return group;
}

void plan_memory(const struct pmu_machine *machine, const struct wishes *wishes,
                 struct choices *ret)
{
	ret->count = 0;
	add_pebs_choice(machine, true, ret);
	add_pebs_choice(machine, false, ret);
	if (machine->ibs_filtered.known)
		add_ibs_choice(machine->ibs_filtered, true, "ibs with swfilt", ret);
	if (machine->ibs.known)
		add_ibs_choice(machine->ibs, false, "ibs for one thread", ret);
	if (machine->ibs.known && wishes->allow_system_wide)
		add_ibs_choice(machine->ibs, false, "ibs for each CPU", ret)->system_wide = true;
	add_choice(ret, "decode", "decode");
	add_choice(ret, "none", "none");
}
