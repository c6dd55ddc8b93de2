/* SPDX-License-Identifier: MIT */
#include "view/diagnosis.h"
#include "util/clock.h"
#include <math.h>

#define WHERE_SHOWN 6

/* A stall that has passed matters if it took this long, and this share of the run. */
#define STALL_MIN_NS (10 * NS_PER_S)
#define STALL_SHARE_MIN 0.1

/* Neighbours on a shared machine seldom cost more. */
#define SLOWDOWN_FACTOR_MIN 2

struct phrase words_cost(const struct event_finding *finding)
{
	return phrase_format("%s%s of %s", finding->of_memory ? "" : "up to ",
	                     format_percent(finding->share).text,
	                     finding->of_memory ? "its memory" : "the time");
}

struct phrase words_finding(const struct event_finding *finding)
{
	const struct event_frame *place = where_place(finding->where, finding->n_where);

	if (finding->state == ALERT_ENDED)
		return phrase_format("no longer found: %s", finding->finding ?: "?");
	return phrase_format("%s (%s)%s%s", finding->title ?: "?",
	                     format_percent(finding->share).text, place ? ": " : "",
	                     place ? words_frame(place).text : "");
}

static bool stall_matters(const struct run_process *process, const struct event *alert)
{
	if (alert->stall.state == ALERT_ENDED)
		return (double)alert->stall.duration_ns >=
		       fmax(STALL_MIN_NS,
		            STALL_SHARE_MIN * (double)(process->last_ns - process->first_ns));
	return alert == run_process_open_alert(process, EVENT_STALL) &&
	       !(process->exited && process->ending.exit_code == 0);
}

static struct phrase words_health(const struct study *study)
{
	const struct event *stall = run_process_open_alert(study->process, EVENT_STALL);

	if (stall && stall_matters(study->process, stall))
		return words_alert(stall);
	if (!study->loop)
		return phrase_format("No loop was found, so there are no steps to judge");
	if (study->n_phases == 0)
		return phrase_format("No known trouble in %s", words_steps(study).text);
	return phrase_format("No known trouble in %s; %s goes to %s", words_steps(study).text,
	                     format_percent(study->phases->share).text,
	                     study->phases->phase->label);
}

/* A finding that only restates the one before it takes no line. */
void words_verdict(const struct studies *studies, struct verdict_lines *ret)
{
	const struct run_process *first = studies->n > 0 ? studies->items->process : NULL;
	bool bound = false;

	ret->n = 0;
	FOREACH(study, studies->items, studies->n)
		FOREACH(finding, study->findings, study->n_findings) {
			struct event_finding event = finding_event(finding, ALERT_BEGAN);

			if (ret->n < VERDICT_LINES &&
			    !(bound && streq(finding->name, "oversubscription")))
				ret->lines[ret->n++] = words_finding(&event);
			bound |= streq(finding->name, "binding");
		}
	if (first && ret->n == 0)
		ret->lines[ret->n++] = words_health(studies->items);
	if (first && ret->n < VERDICT_LINES && *words_ending(&first->ending).text)
		ret->lines[ret->n++] =
			phrase_format("It ended badly: %s", words_ending(&first->ending).text);
}

struct phrase words_balance(const struct balance *balance)
{
	const struct member *lagging = balance->lagging;

	FOREACH(member, balance->members, lagging ? 0 : balance->n_members)
		if (isnan(member->split.wait))
			return phrase_format("The log does not tell how long each waits.");
	if (!lagging)
		return phrase_format("None holds the others up.");
	return phrase_format("The others wait %s of the time for %s, which %s.",
	                     format_percent(balance->others_wait).text, member_name(lagging).text,
	                     balance_is_starved(balance) ? "often has no core"
	                                                 : "has more work or a slower core");
}

bool alert_matters(const struct run_process *process, const struct event *alert)
{
	if (alert->type == EVENT_STALL)
		return stall_matters(process, alert);
	if (alert->type == EVENT_SLOWDOWN)
		return alert == run_process_open_alert(process, EVENT_SLOWDOWN) &&
		       alert->slowdown.duration_ns >=
		               SLOWDOWN_FACTOR_MIN * alert->slowdown.usual_ns;
	return alert->type == EVENT_ACTION;
}

void print_frames(const char *indent, const struct event_frame *frames, size_t n)
{
	FOREACH(frame, frames, n)
		printf("%s%s\n", indent,
		       phrase_fit(words_frame(frame).text, 2 * TEXT_COLUMNS).text);
}

/* The innermost frame, and then the user's. */
static void print_where(const struct where *where)
{
	const struct event_frame *place = where_place(where->frames, where->n);
	size_t shown = 0;

	FOREACH(frame, where->frames, where->n)
		if ((frame == where->frames || frame->own || !place->own) && shown++ < WHERE_SHOWN)
			print_frames(shown == 1 ? "     In:  " : "          ", frame, 1);
}

void print_findings(const struct study *study)
{
	puts(study->n_findings > 0 ? "\nFindings" : "\nNo findings");
	for (size_t i = 0; i < study->n_findings; i++) {
		const struct finding *finding = &study->findings[i];
		struct event_finding event = finding_event(finding, ALERT_BEGAN);

		print_hanging(phrase_format("  %zu. ", i + 1).text,
		              phrase_format("%s (%s, %s)", finding->title, words_cost(&event).text,
		                            finding->measured ? "measured" : "from samples")
		                      .text);
		print_hanging("     ", finding->evidence);
		print_where(&finding->where);
		printf("     Try: %s\n", phrase_format("%s", finding->setting).text);
		print_hanging("     ", finding->advice);
	}
}
