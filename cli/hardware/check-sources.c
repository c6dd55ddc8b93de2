/* SPDX-License-Identifier: MIT */
#include "hardware/checks.h"
#include "hardware/experiment.h"
#include "kernel/pmu/machine.h"
#include "util/text.h"
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

const char remedy_perf_denied[] =
	"use the daemon, run as root, or 'sysctl kernel.perf_event_paranoid=2'; a container needs "
	"CAP_PERFMON";

static const char remedy_no_pmu[] =
	"none needed: clock and decode stand in; for counters, use bare metal or a virtual PMU";
static const char remedy_pmu[] =
	"see that no other profiler holds the PMU; 'sysctl kernel.nmi_watchdog=0' frees a counter";

void verdict_pass(struct verdict *verdict, const char *format, ...)
{
	va_list arguments;

	verdict->works = true;
	va_start(arguments, format);
	vsnprintf(verdict->detail, sizeof(verdict->detail), format, arguments);
	va_end(arguments);
}

void verdict_fail(struct verdict *verdict, const char *remedy, const char *format, ...)
{
	va_list arguments;

	verdict->remedy = remedy;
	va_start(arguments, format);
	vsnprintf(verdict->detail, sizeof(verdict->detail), format, arguments);
	va_end(arguments);
}

static bool has_pmu(void)
{
	struct pmu_machine machine;

	pmu_machine_read(MACHINE_SYSFS, &machine);
	return machine.n_cores > 0;
}

/* Returns whether code samples came; if not, the verdict is set. */
static bool observe(const char *code, const char *memory, const char *remedy,
                    struct verdict *verdict, struct pmu_plan *plan, struct observation *ret)
{
	struct job_options options = { 0 };
	struct error error;
	int r;

	text_copy(options.code_source, sizeof(options.code_source), code);
	text_copy(options.memory_source, sizeof(options.memory_source), memory);
	if (!streq(code, "clock") && !has_pmu()) {
		verdict_fail(verdict, remedy_no_pmu, "this machine has no PMU");
		return false;
	}

	r = pmu_select(&options, false, plan, &error);
	if (r < 0) {
		/* What follows the semicolon is advice on options, which were not the user's. */
		verdict_fail(verdict, r == -EACCES ? remedy_perf_denied : remedy, "%.*s",
		             (int)strcspn(error.message, ";"), error.message);
		return false;
	}
	r = experiment_run(plan, ret);
	if (r < 0)
		verdict_fail(verdict, r == -EPERM ? "raise 'ulimit -l'" : remedy,
		             "cannot start sampling: %s", strerror(-r));
	else if (ret->code_samples == 0)
		verdict_fail(verdict, remedy, "it opens, but gives no samples");
	return r == 0 && ret->code_samples > 0;
}

static void check_code(const char *code, const char *remedy, struct verdict *verdict)
{
	struct observation seen;
	struct pmu_plan plan;

	if (observe(code, "none", remedy, verdict, &plan, &seen))
		verdict_pass(verdict, "%" PRIu64 " samples%s", seen.code_samples,
		             plan.groups[0].events[0].exclude_kernel
		                     ? ", but none in the kernel: that needs the daemon or root"
		                     : "");
}

void check_clock(struct verdict *verdict)
{
	check_code("clock", "use a kernel with CONFIG_PERF_EVENTS", verdict);
}

void check_cycles(struct verdict *verdict)
{
	check_code("cycles", remedy_pmu, verdict);
}

void check_branch(struct verdict *verdict)
{
	check_code("branch", "none needed: cycles or clock stand in", verdict);
}

void check_branch_stacks(struct verdict *verdict)
{
	static const char remedy[] =
		"none needed: they only sharpen phases; they take Intel's LBR, "
		"or AMD's Zen 3 or later";
	struct observation seen;
	struct pmu_plan plan;

	if (!observe("branch", "none", remedy, verdict, &plan, &seen))
		return;
	if (seen.branches > 0)
		verdict_pass(verdict, "%" PRIu64 " branches in %" PRIu64 " samples", seen.branches,
		             seen.code_samples);
	else
		verdict_fail(verdict, remedy, "samples come without branch stacks");
}

void check_counters(struct verdict *verdict)
{
	struct observation seen;
	struct pmu_plan plan;

	if (!observe("cycles", "none", remedy_pmu, verdict, &plan, &seen))
		return;
	if (seen.counts[0] > 0 && seen.counts[1] > 0)
		verdict_pass(verdict, "%zu read with each sample; %.2f instructions a cycle",
		             plan.n_counters, seen.counts[1] / seen.counts[0]);
	else
		verdict_fail(verdict, remedy_pmu,
		             "cycles and instructions are not counted together");
}

void check_decode(struct verdict *verdict)
{
	static const char remedy[] = "none: phases and iterations are found without addresses";
	struct observation seen;
	struct pmu_plan plan;

	if (!observe("clock", "decode", remedy, verdict, &plan, &seen))
		return;
	if (seen.decoded_samples > 0)
		verdict_pass(verdict,
		             "%" PRIu64 " of %" PRIu64 " samples gave an address in a known array",
		             seen.decoded_samples, seen.code_samples);
	else
		verdict_fail(verdict, remedy, "no sample gave an address in a known array");
}

static void check_precise(const char *memory, const char *remedy, struct verdict *verdict)
{
	struct observation seen;
	struct pmu_plan plan;

	if (!observe("", memory, remedy, verdict, &plan, &seen))
		return;
	if (seen.precise_addresses > 0)
		verdict_pass(verdict, "%" PRIu64 " addresses in a known array",
		             seen.precise_addresses);
	else
		verdict_fail(verdict, remedy, "it opens, but gives no address in a known array");
}

void check_pebs(struct verdict *verdict)
{
	check_precise("pebs", "none needed: it takes an Intel CPU, and seldom works in a guest",
	              verdict);
}

void check_ibs(struct verdict *verdict)
{
	check_precise("ibs", "none needed: it takes an AMD CPU, Linux 6.2, and the daemon or root",
	              verdict);
}
