/* SPDX-License-Identifier: MIT */
#include "cli.h"
#include "hardware/checks.h"
#include "kernel/pmu/pmu.h"
#include "util/fd.h"
#include "util/text.h"
#include <fcntl.h>
#include <getopt.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/utsname.h>

static const char help[] =
	"Usage: phasectl doctor [--json]\n"
	"\n"
	"Try each of phased's sources with your privileges, and say what works here and\n"
	"what to do about the rest. Exits with 3 if you can sample neither by yourself\n"
	"nor through the daemon.\n"
	"\n"
	"      --json  print the result as JSON\n"
	"  -h, --help  show this help";

enum {
	CHECK_CLOCK,
	CHECK_BPF = 3,
	CHECK_ACCOUNTING,
	CHECK_DAEMON = 7,
};

static const struct check {
	const char *name;
	void (*run)(struct verdict *verdict); /* NULL for those that examine() runs by itself */
	enum evidence evidence;
} checks[] = {
	[CHECK_CLOCK] = { .name = "clock", .run = check_clock },
	{ .name = "decode", .run = check_decode },
	{ .name = "markers", .run = check_markers },
	[CHECK_BPF] = { .name = "bpf" },
	[CHECK_ACCOUNTING] = { .name = "accounting" },
	{ .name = "prefetch", .run = check_prefetch },
	{ .name = "hugepages", .run = check_hugepages },
	[CHECK_DAEMON] = { .name = "daemon" },
	{ "cycles", check_cycles, EVIDENCE_PMU },
	{ "counters", check_counters, EVIDENCE_PMU },
	{ "branch", check_branch, EVIDENCE_RECORDINGS },
	{ "branch-stacks", check_branch_stacks, EVIDENCE_RECORDINGS },
	{ "pebs", check_pebs, EVIDENCE_RECORDINGS },
	{ "ibs", check_ibs, EVIDENCE_NEITHER },
};

static const struct {
	const char *key;
	const char *words;
} evidence_names[] = {
	[EVIDENCE_PMU] = { "pmu", "on a PMU (an emulated one, under the arm64 driver)" },
	[EVIDENCE_RECORDINGS] = { "recordings", "on recordings from real hardware only" },
	[EVIDENCE_NEITHER] = { "neither", "on neither" },
};

struct examination {
	struct verdict verdicts[ELEMENTSOF(checks)];
	bool samples; /* by itself, with this plan */
	struct pmu_plan plan;
	bool usable;
	char request[320]; /* for an administrator, or empty */
};

static void word_request(struct examination *examination)
{
	static const char level[] =
		"Please run 'echo kernel.perf_event_paranoid=%d >/etc/sysctl.d/60-perf.conf; sysctl --system' on %s, so that users can sample %s.";
	struct utsname system;
	int64_t paranoid = file_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 0);

	uname(&system);
	text_printable(system.nodename);

	if (examination->verdicts[CHECK_CLOCK].remedy == remedy_perf_denied && paranoid > 2)
		snprintf(examination->request, sizeof(examination->request), level, 2,
		         system.nodename, "their own programs");
	else if (examination->verdicts[CHECK_CLOCK].remedy == remedy_perf_denied)
		snprintf(
			examination->request, sizeof(examination->request),
			"Please allow the system call perf_event_open on %s, which a filter denies; in a container, CAP_PERFMON does that.",
			system.nodename);
	else if (examination->samples && examination->plan.user_only)
		snprintf(examination->request, sizeof(examination->request), level, 1,
		         system.nodename, "their own programs' time in the kernel");
}

static void examine(const struct cli *cli, struct examination *examination)
{
	struct verdict *verdicts = examination->verdicts;

	for (size_t i = 0; i < ELEMENTSOF(checks); i++)
		if (checks[i].run)
			checks[i].run(&verdicts[i]);
	check_job(&verdicts[CHECK_BPF], &verdicts[CHECK_ACCOUNTING]);
	check_daemon(cli->socket, &verdicts[CHECK_DAEMON]);
	FOREACH(verdict, verdicts, ELEMENTSOF(checks))
		text_printable(verdict->detail);

	examination->samples =
		verdicts[CHECK_CLOCK].works &&
		pmu_select(&(struct job_options){ 0 }, false, &examination->plan, NULL) == 0;
	examination->usable = examination->samples || verdicts[CHECK_DAEMON].works;
	if (!verdicts[CHECK_DAEMON].works)
		word_request(examination);
}

static int print_json(const struct examination *examination)
{
	const struct pmu_plan *plan = &examination->plan;
	json_t *list = json_array(), *sources = NULL;

	for (size_t i = 0; i < ELEMENTSOF(checks); i++) {
		const struct verdict *verdict = &examination->verdicts[i];

		json_array_append_new(list,
		                      json_pack("{ss sb ss ss* ss*}", "name", checks[i].name,
		                                "works", verdict->works, "detail", verdict->detail,
		                                "remedy", verdict->remedy, "tested_on",
		                                evidence_names[checks[i].evidence].key));
	}
	if (examination->samples)
		sources = json_pack("{ss ss ss*}", "code", plan->code, "memory", plan->memory,
		                    "reason", plan->reason[0] ? plan->reason : NULL);
	return cli_print_json(json_pack("{sb so? so ss*}", "usable", examination->usable, "sources",
	                                sources, "checks", list, "request",
	                                examination->request[0] ? examination->request : NULL));
}

/* Neighbours with one remedy share its line. */
static void print_verdicts(const struct verdict *verdicts)
{
	for (size_t i = 0; i < ELEMENTSOF(checks); i++) {
		const char *remedy = verdicts[i].remedy;

		printf("%-14s %-3s  %s\n", checks[i].name, verdicts[i].works ? "yes" : "no",
		       verdicts[i].detail);
		if (remedy && (i + 1 == ELEMENTSOF(checks) || verdicts[i + 1].remedy != remedy))
			printf("%19s remedy: %s\n", "", remedy);
	}
}

static void print_evidence(void)
{
	puts("\nphased's own tests have run the hardware paths");
	for (enum evidence evidence = EVIDENCE_PMU; evidence <= EVIDENCE_NEITHER; evidence++) {
		const char *separator = ":";

		printf("  %s", evidence_names[evidence].words);
		FOREACH(check, checks, ELEMENTSOF(checks))
			if (check->evidence == evidence) {
				printf("%s %s", separator, check->name);
				separator = ",";
			}
		putchar('\n');
	}
}

static int print_text(const struct examination *examination)
{
	const struct pmu_plan *plan = &examination->plan;

	print_verdicts(examination->verdicts);
	print_evidence();
	if (examination->samples)
		printf("\nphased works here, with code source %s and memory source %s.\n",
		       plan->code, plan->memory);
	else if (examination->usable)
		puts("\nphased works here through the daemon, which has privileges of its own.");
	else
		puts("\nphased cannot sample here; 'phasectl analyze' still reads recordings.");
	if (examination->samples && plan->reason[0])
		printf("Why no better ones: %s.\n", plan->reason);
	if (examination->request[0])
		printf("\nThe line to send to an administrator:\n%s\n", examination->request);
	return EXIT_SUCCESS;
}

int command_doctor(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct examination examination = { 0 };
	bool json = cli->json;
	int option, status;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		switch (option) {
		case 'j':
			json = true;
			break;
		case 'h':
			puts(help);
			return EXIT_SUCCESS;
		default:
			return cli_bad_option("doctor", option, argv);
		}
	}
	if (optind < argc)
		return cli_usage("doctor", "unexpected argument '%s'", argv[optind]);

	examine(cli, &examination);
	status = json ? print_json(&examination) : print_text(&examination);
	return status == EXIT_SUCCESS && !examination.usable ? EXIT_UNMET : status;
}
