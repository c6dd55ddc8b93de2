/* SPDX-License-Identifier: MIT */
#include "view/counts.h"
#include "insight/traffic.h"
#include "insight/workload.h"
#include "view/document.h"
#include <math.h>

#define PHASES_MAX 24
#define PHASES_SHOWN 8
#define GROUPS_SHOWN 6
#define PEERS_SHOWN 4

static const char *label_of(const struct study *study, const struct phase_work *work)
{
	return run_process_label(study->process, work->phase) ?: work->hottest->function;
}

/* A PMU counts all of a phase, and not only its loops. NaN without one. */
static double counted_instructions(const struct study *study, uint64_t phase)
{
	const struct event_status *status = study->process->status;

	FOREACH(profile, status ? status->profile : NULL, status ? status->n_profile : 0) {
		const struct event_counters *counters = profile->counters;

		FOREACH(count, counters ? counters->counts : NULL,
		        counters ? counters->n_counts : 0)
			if (profile->phase == phase && streq(count->name, "instructions"))
				return count->value / (double)status->iterations;
	}
	return NAN;
}

static size_t list_work(const struct study *study, struct phase_work ret[static PHASES_MAX])
{
	size_t n = workload_by_phase(study->loop ? study->loop->work : NULL, ret, PHASES_MAX);

	FOREACH(work, ret, n)
		if (isfinite(counted_instructions(study, work->phase)))
			work->counts.instructions = counted_instructions(study, work->phase);
	return n;
}

static void print_work(const struct study *study)
{
	struct phase_work phases[PHASES_MAX];
	size_t n = list_work(study, phases);

	if (n == 0)
		return;

	printf("\nWork in a step, in the loops that could be counted\n  %6s %8s %8s %8s %10s  %s\n",
	       "SHARE", "ROUNDS", "INSTR", "FLOPS", "MOVED", "PHASE");
	FOREACH(work, phases, MIN(n, PHASES_SHOWN))
		printf("  %6s %8s %8s %8s %10s  %s\n", format_percent(work->share).text,
		       phrase_format("%s%s", work->hottest->estimated ? "~" : "",
		                     format_amount(work->hottest->rounds).text)
		               .text,
		       format_amount(work->counts.instructions).text,
		       format_amount(work->counts.flops).text,
		       format_bytes(work->counts.bytes).text,
		       phrase_fit(label_of(study, work), 32).text);
}

static struct phrase show_peers(const struct event_mpi_function *function)
{
	struct phrase list = { "" };
	bool world = true;

	FOREACH(peer, function->peers, function->n_peers)
		world &= peer->world;
	FOREACH(peer, function->peers, MIN(function->n_peers, PEERS_SHOWN))
		list = phrase_format("%s%s%ju", list.text, *list.text ? ", " : "",
		                     (uintmax_t)peer->rank);
	if (function->n_peers > PEERS_SHOWN)
		list = phrase_format("%s and %zu more", list.text, function->n_peers - PEERS_SHOWN);
	return phrase_format("%s%s", list.text, world ? "" : " (own communicator)");
}

static void print_group(const struct traffic_group *group)
{
	const struct event_messages *messages = group->messages;
	struct phrase who = phrase_format("%s", member_name(group->member).text);

	if (group->n_members > 1)
		who = phrase_format("%s and %zu like it", who.text, group->n_members - 1);
	printf("\nMessages in a step of %s\n", who.text);
	if (messages->n_functions > 0)
		printf("  %-22s %8s %10s %7s  %s\n", "FUNCTION", "CALLS", "BYTES", "COUNTED",
		       "PEERS");
	FOREACH(function, messages->functions, messages->n_functions)
		printf("  %s %8s %10s %7ju%s%s\n", phrase_pad(function->function, 22).text,
		       isnan(function->calls) ? "many"
		                              : phrase_format("%s%.4g", function->exact ? "" : "~",
		                                              function->calls)
		                                        .text,
		       format_bytes(function->pattern == MESSAGE_PATTERN_WAIT ? NAN
		                                                              : function->bytes)
		               .text,
		       (uintmax_t)function->steps, function->n_peers > 0 ? "  " : "",
		       show_peers(function).text);
	if (messages->reason)
		print_hanging("  Not counted: ", phrase_format("%s.", messages->reason).text);
	else if (!messages->complete)
		puts("  Not every function has had its turn yet.");
	else if (messages->n_functions == 0)
		puts("  None.");
}

void counts_print(const struct study *study)
{
	struct traffic traffic;
	size_t n_others;

	traffic_group(&study->ranks, &traffic);
	print_work(study);
	n_others = traffic.n_others;
	FOREACH(group, traffic.groups, traffic.n_groups)
		if (group - traffic.groups < GROUPS_SHOWN)
			print_group(group);
		else
			n_others += group->n_members;
	if (n_others > 0)
		printf("\n%zu more rank%s like none of these.\n", n_others,
		       n_others == 1 ? " is" : "s are");
}

static json_t *work_document(const struct study *study)
{
	struct phase_work phases[PHASES_MAX];
	size_t n = list_work(study, phases);
	json_t *array = json_array();

	/* clang-format off */
	FOREACH(work, phases, n)
		document_append(&array, json_pack("{so so so so sb so so so}",
			"phase", document_count(work->phase),
			"label", document_text(label_of(study, work)),
			"share", document_real(work->share),
			"rounds", document_whole(work->hottest->rounds),
			"estimated", work->hottest->estimated,
			"instructions", document_whole(work->counts.instructions),
			"flops", document_whole(work->counts.flops),
			"bytes", document_whole(work->counts.bytes)));
	/* clang-format on */
	return array;
}

static json_t *function_document(const struct event_mpi_function *function)
{
	json_t *peers = json_array();

	FOREACH(peer, function->peers, function->n_peers)
		document_append(&peers,
		                json_pack("{sI sb so so}", "rank", (json_int_t)peer->rank, "world",
		                          peer->world, "calls", document_real(peer->calls), "bytes",
		                          document_real(peer->bytes)));
	return json_pack("{so sI sb so so so}", "function", document_text(function->function),
	                 "steps", (json_int_t)function->steps, "exact", function->exact, "calls",
	                 document_real(function->calls), "bytes", document_real(function->bytes),
	                 "peers", peers);
}

static json_t *group_document(const struct study *study, const struct traffic *traffic,
                              const struct traffic_group *group)
{
	json_t *ranks = json_array(), *functions = json_array();

	FOREACH(member, study->ranks.members, study->ranks.n_members)
		if (traffic_find(traffic, member->process) == group)
			document_append(&ranks, json_integer(member->process->rank));
	FOREACH(function, group->messages->functions, group->messages->n_functions)
		document_append(&functions, function_document(function));
	return json_pack("{sI so sb so so}", "rank", (json_int_t)group->member->process->rank,
	                 "ranks", ranks, "complete", group->messages->complete, "reason",
	                 document_text(group->messages->reason), "functions", functions);
}

json_t *counts_document(const struct study *study)
{
	json_t *groups = json_array();
	struct traffic traffic;

	traffic_group(&study->ranks, &traffic);
	FOREACH(group, traffic.groups, traffic.n_groups)
		document_append(&groups, group_document(study, &traffic, group));
	return json_pack("{so so}", "work", work_document(study), "messages", groups);
}
