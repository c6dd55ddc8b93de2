/* SPDX-License-Identifier: MIT */
#include "view/words.h"
#include "compat/linux.h"
#include "util/text.h"
#include <math.h>
#include <signal.h>
#include <stdio.h>

#define BAR_COLUMNS 12
#define LABEL_COLUMNS 60
#define PATTERNS_SHOWN 6

/* With fewer samples than this, a step's own phase times are little more than a hint. */
#define NAMELESS_SHARE_MIN 0.02
#define FEW_SAMPLES 10

struct phrase words_command(const char *command)
{
	struct phrase phrase = phrase_format("%s", *command ? command : "?");

	for (char *word = phrase.text; *word; word += strcspn(word, " ")) {
		const char *slash;

		word += strspn(word, " ");
		slash = memrchr(word, '/', less_by(strcspn(word, " "), 1));
		if (slash && (*word == '/' || *word == '.'))
			text_copy(word, strlen(word), slash + 1);
	}
	return phrase;
}

struct phrase words_process(const struct run_process *process, int columns)
{
	struct phrase command = phrase_fit(words_command(process->command).text, columns);

	if (process->rank < 0)
		return phrase_format("%s (pid %ju)", command.text, (uintmax_t)process->pid);
	return phrase_format("%s (rank %jd, pid %ju)", command.text, (intmax_t)process->rank,
	                     (uintmax_t)process->pid);
}

struct phrase words_steps(const struct study *study)
{
	return phrase_format("%ju step%s of %s", (uintmax_t)study->iterations,
	                     plural(study->iterations),
	                     format_duration(study->slow.baseline.pace.median_ns).text);
}

struct phrase words_line(const struct event_frame *frame)
{
	if (!frame->file || !frame->line)
		return (struct phrase){ "" };
	return phrase_format("%s:%ju", basename(frame->file), (uintmax_t)frame->line);
}

struct phrase words_frame(const struct event_frame *frame)
{
	struct phrase function = phrase_fit(frame->function ?: "?", LABEL_COLUMNS);
	struct phrase line = words_line(frame);

	return *line.text ? phrase_format("%s at %s", function.text, line.text) : function;
}

static const char *name_of_call(const struct event_call *call)
{
	return call->file && streq(call->function, "<module>") ? basename(call->file)
	                                                       : call->function ?: "?";
}

struct phrase words_row(const struct outline_row *row)
{
	if (row->first == row->last)
		return phrase_format("%s", name_of_call(row->first));
	return phrase_format("%s > %s", name_of_call(row->first), name_of_call(row->last));
}

struct phrase words_place(const struct run_loop *loop)
{
	return loop->about->n_where > 0 ? words_frame(loop->about->where)
	                                : phrase_fit(loop->marker, LABEL_COLUMNS);
}

struct phrase words_loop(const struct run_loop *loop)
{
	struct phrase place = words_place(loop);

	return phrase_format("loop %ju%s%s", (uintmax_t)loop->id, *place.text ? " in " : "",
	                     place.text);
}

struct phrase words_progress(const struct eta *eta, bool with_bar)
{
	const struct progress *progress = &eta->progress;
	const char *bound = eta->at_most == eta->pause_unseen ? ""
	                    : eta->at_most                    ? "at most "
	                                                      : "at least ";
	struct phrase bar = { "" }, total = { "" }, left = { "" };

	if (progress->total)
		total = phrase_format("%s of %s%s", progress->attached_late ? " or later" : "",
		                      progress->total_is_limit ? "at most " : "",
		                      format_count(progress->total).text);
	if (progress->total && with_bar)
		bar = phrase_bar(progress->done.value / progress->total, BAR_COLUMNS);
	if (!isnan(eta->remaining_ns))
		left = phrase_format("; %s%s left", bound, format_duration(eta->remaining_ns).text);
	return phrase_format("%s%sstep %s%s%s", bar.text, *bar.text ? " " : "",
	                     format_count(progress->done.value).text, total.text, left.text);
}

struct phrase words_reason(const struct reason *reason)
{
	struct phrase label = phrase_fit(reason->phase ? reason->phase->label : "", LABEL_COLUMNS);

	switch (reason->cause) {
	case CAUSE_EXTRA_PHASE:
		return phrase_format("extra phase %s", label.text);
	case CAUSE_MORE_WORK:
		if (reason->phase)
			return phrase_format("more %s in %s", reason->measured ? "work" : "time",
			                     label.text);
		return phrase_format("more %s, in no one phase",
		                     reason->measured ? "CPU time" : "time");
	case CAUSE_RUNQUEUE:
		return phrase_format("waiting for a core");
	case CAUSE_THROTTLING:
		return phrase_format("throttled by its cgroup's CPU limit");
	case CAUSE_FAULTS:
		return phrase_format("page faults (%.0f more)", reason->amount);
	case CAUSE_IO:
		return phrase_format("I/O (%s more)", format_bytes(reason->amount).text);
	case CAUSE_LAGGING:
		if (!reason->lagging.process)
			return phrase_format("waiting for another thread or rank");
		return phrase_format("waiting for %s, which lagged%s",
		                     member_name(&reason->lagging).text,
		                     reason->lagging_starved ? " for want of a core" : "");
	case CAUSE_DEVICE:
		return phrase_format("waiting for the device");
	case CAUSE_BLOCKED:
		return phrase_format("blocked: asleep, or on a lock, pipe or socket");
	case CAUSE_STOPPED:
		return phrase_format("stopped by a signal, or frozen");
	default:
		return phrase_format("cause unknown: the log has no accounting or phases for it");
	}
}

struct phrase words_basis(const struct reason *reason)
{
	const char *time = reason->measured ? "time measured, phase " : "";

	if (cause_is_sampled(reason->cause))
		return phrase_format("from samples");
	if (!reason->phase)
		return phrase_format("%s", reason->measured ? "measured" : "not measured");
	if (!(reason->samples >= 0))
		return phrase_format("%sfrom samples", time);
	return phrase_format("%sfrom about %.0f sample%s%s", time, ceil(reason->samples),
	                     ceil(reason->samples) == 1 ? "" : "s",
	                     reason->samples < FEW_SAMPLES ? " and from similar steps" : "");
}

struct phrase words_routine(const struct pattern *pattern)
{
	return phrase_format("routine, about every %.0f steps", pattern->every);
}

struct phrase words_trend(double trend)
{
	if (isnan(trend))
		return phrase_format("too few steps for a trend");
	if (trend == 0)
		return phrase_format("no trend");
	return phrase_format("%s from the first third to the last",
	                     format_percent_change(trend).text);
}

struct phrase words_ending(const struct event_ending *ending)
{
	const char *name = ending ? compat_signal_name(ending->signal) : NULL;

	if (!ending || (ending->signal == 0 && ending->exit_code <= 0))
		return (struct phrase){ "" };
	if (ending->signal == 0)
		return phrase_format("exit code %jd", (intmax_t)ending->exit_code);
	if (!name)
		return phrase_format("killed by signal %ju", (uintmax_t)ending->signal);
	return phrase_format("killed by SIG%s%s", name,
	                     ending->out_of_memory ? ", for lack of memory" : "");
}

static struct phrase words_stall(const struct event_stall *stall)
{
	if (stall->state == ALERT_ENDED)
		return phrase_format("stall in step %ju ended after %s", (uintmax_t)stall->index,
		                     format_duration(stall->duration_ns).text);
	return phrase_format("stalled in step %ju%s%s%s%s", (uintmax_t)stall->index,
	                     stall->cause ? ", " : "",
	                     stall->cause ? stall_cause_names[stall->cause] : "",
	                     stall->label && *stall->label ? " in " : "",
	                     phrase_fit(stall->label, LABEL_COLUMNS).text);
}

/* A gain is claimed only for an action that was kept for it. */
static struct phrase words_effect(const struct event_action *action)
{
	if (action->state != ACTION_STATE_MEASURED)
		return phrase_fit(action->reason, 2 * TEXT_COLUMNS);
	if (action->action == ACTION_KIND_DEMOTE && action->speedup_low >= 1)
		return phrase_format("steps were no slower");
	if (action->action == ACTION_KIND_DEMOTE)
		return phrase_format("steps were at most %s slower",
		                     format_percent(1 / action->speedup_low - 1).text);
	if (!(action->speedup_low > 1))
		return phrase_format("no sure gain");
	return phrase_format("steps were %.2f times as fast (%.2f to %.2f)", action->speedup,
	                     action->speedup_low, action->speedup_high);
}

static struct phrase words_action(const struct event_action *action)
{
	struct phrase detail = words_effect(action);

	return phrase_format("%s %s%s%s", action_kind_names[action->action],
	                     action_state_names[action->state], *detail.text ? ": " : "",
	                     detail.text);
}

struct phrase words_outcome(enum action_kind kind, const struct run_action *action)
{
	static const char *const deeds[] = {
		[ACTION_KIND_PREFETCH] = "read ahead",
		[ACTION_KIND_HUGEPAGES] = "collapsed",
		[ACTION_KIND_DEMOTE] = "in slower memory",
	};
	const struct event_action *verdict = &action->verdict.event.action;

	if (verdict->state == ACTION_STATE_UNAVAILABLE)
		return words_action(verdict);
	if (action->bytes == 0 && !verdict->state)
		return phrase_format("%s found nothing to act on", action_kind_names[kind]);
	return phrase_format("%s: %s %s; %s%s", action_kind_names[kind],
	                     format_bytes((double)action->bytes).text, deeds[kind],
	                     verdict->state == ACTION_STATE_STOPPED ? "stopped: " : "",
	                     verdict->state ? words_effect(verdict).text
	                                    : "the run ended before that was measured");
}

struct phrase words_alert(const struct event *event)
{
	const struct event_slowdown *slowdown = &event->slowdown;
	const struct event_pressure *pressure = &event->pressure;

	if (event->type == EVENT_STALL)
		return words_stall(&event->stall);
	if (event->type == EVENT_ACTION)
		return words_action(&event->action);
	if (event->type == EVENT_SLOWDOWN && slowdown->state == ALERT_ENDED)
		return phrase_format("slowdown ended at step %ju", (uintmax_t)slowdown->index);
	if (event->type == EVENT_SLOWDOWN)
		return phrase_format("slowed from %s to %s a step at step %ju",
		                     format_duration(slowdown->usual_ns).text,
		                     format_duration(slowdown->duration_ns).text,
		                     (uintmax_t)slowdown->index);
	return phrase_format(
		"%scompetition for %s %s step %ju", pressure->measured ? "" : "suspected ",
		pressure->resource == PRESSURE_CORE ? "a core" : "cache or bandwidth",
		pressure->state == ALERT_ENDED ? "ended at" : "since", (uintmax_t)pressure->index);
}

static void note(struct quality *quality, const char *topic, bool warning, struct phrase phrase)
{
	quality->notes[quality->n_notes].topic = topic;
	quality->notes[quality->n_notes].warning = warning;
	quality->notes[quality->n_notes++].phrase = phrase;
}

static struct phrase words_boundaries(const struct run_loop *loop, const struct pace *pace,
                                      double rate_hz)
{
	struct phrase marker = phrase_fit(loop->marker, LABEL_COLUMNS), error = { "" },
		      confidence = { "" };

	if (pace->exact >= 0.995)
		return phrase_format("exact%s%s", loop->marker ? ", from a breakpoint on " : "",
		                     marker.text);
	if (rate_hz > 0 && loop->method != LOOP_METHOD_WAITS)
		error = phrase_format(", so each may be off by %s or more",
		                      format_duration(1e9 / rate_hz).text);
	if (pace->exact > 0)
		return phrase_format("%s exact; the others are estimated%s",
		                     format_percent(pace->exact).text, error.text);
	if (!isnan(loop->confidence))
		confidence =
			phrase_format(" (confidence %s)", format_percent(loop->confidence).text);
	return phrase_format("estimated%s%s", confidence.text, error.text);
}

static void note_steps(struct quality *quality, const struct run_process *process,
                       const struct run_loop *loop, const struct pace *pace)
{
	double rate_hz = pace_sample_rate_hz(process);
	bool exact = pace->steps[pace->n_steps - 1].accounting == ACCOUNTING_EXACT;
	double samples = rate_hz * pace->median_ns / 1e9;

	note(quality, "boundaries", false, words_boundaries(loop, pace, rate_hz));
	if (pace->mean.accounted > 0)
		note(quality, "waiting", false,
		     phrase_format("measured %s",
		                   exact ? "by the scheduler" : "coarsely, without BPF"));
	else
		note(quality, "waiting", true,
		     phrase_format("not in the log, so it cannot be told from work"));
	if (samples > 0)
		note(quality, "phases", false,
		     phrase_format("estimated from about %.*f samples a step%s",
		                   samples < FEW_SAMPLES, samples,
		                   samples < FEW_SAMPLES ? ": good over many steps, rough for one"
		                                         : ""));
	if (process->job->start->thinned && pace->steps->count == 1 &&
	    pace->mean.iterations > pace->n_steps)
		note(quality, "steps", false,
		     phrase_format(
			     "the later ones were stored in groups, but for exceptions; so slow steps that are routine show only near the start"));
	else if (pace->mean.iterations > pace->n_steps)
		note(quality, "steps", false,
		     phrase_format("fast, so each figure is the mean of about %.0f",
		                   pace->mean.iterations / pace->n_steps));
}

/* For the hottest code that a separate debug file would name, if that is worth the trouble. */
static void note_names(struct quality *quality, const struct run_process *process)
{
	const struct event_function *hottest = NULL;
	double most = NAMELESS_SHARE_MIN;

	FOREACH(phase, process->phases, process->n_phases) {
		const struct event_phase_profile *profile = phase->profile;

		FOREACH(function, profile ? profile->functions : NULL,
		        profile ? profile->n_functions : 0)
			if (function->debug_file && function->library &&
			    profile->share * function->share > most) {
				most = profile->share * function->share;
				hottest = function;
			}
	}
	if (hottest)
		note(quality, "names", false,
		     phrase_format("%s is stripped; its debug package (-dbgsym, -debuginfo) or "
		                   "this file would name its code: %s",
		                   basename(hottest->library), hottest->debug_file));
}

void words_quality(const struct run *run, const struct run_process *process,
                   const struct run_loop *loop, const struct pace *pace, struct quality *ret)
{
	const struct run_job *job = process->job;
	const uint64_t *gaps = job->gaps;
	double overhead = job->end          ? job->end->overhead
	                  : process->status ? process->status->overhead
	                                    : NAN;
	const struct event_python *python = process->status ? process->status->python : NULL;
	struct phrase cost = { "" };

	ret->n_notes = 0;
	if (loop)
		note_steps(ret, process, loop, pace);
	note_names(ret, process);
	if (python && python->reason)
		note(ret, "python", false, phrase_format("%s", python->reason));
	if (overhead > 0)
		cost = phrase_format("; cost %s of the job's CPU time",
		                     format_percent(overhead).text);
	if (job->sources)
		note(ret, "sources", false,
		     phrase_format("code %.20s, memory %.20s%s", job->sources->code ?: "unknown",
		                   job->sources->memory ?: "unknown", cost.text));
	if (gaps[0] || gaps[GAP_LOST] || gaps[GAP_THROTTLED] || gaps[GAP_SLOW_READER])
		note(ret, "gaps", true,
		     phrase_format(
			     "%ju samples lost, sampling throttled %ju times, %ju events dropped",
			     (uintmax_t)gaps[GAP_LOST] + gaps[0], (uintmax_t)gaps[GAP_THROTTLED],
			     (uintmax_t)gaps[GAP_SLOW_READER]));
	if (run->broken_lines > 0)
		note(ret, "log", true,
		     phrase_format("%ju broken line%s left out", (uintmax_t)run->broken_lines,
		                   plural(run->broken_lines)));
	if (gaps[GAP_NO_SPACE])
		note(ret, "end", true,
		     phrase_format("not seen: there was no room for the rest of the log"));
	else if (!job->end)
		note(ret, "end", true,
		     phrase_format("not seen: the job is running, or its log was cut"));
}

void print_quality(const struct quality *quality)
{
	puts("\nHow sure");
	FOREACH(entry, quality->notes, quality->n_notes)
		print_hanging(phrase_format("  %-12s", entry->topic).text, entry->phrase.text);
}

void print_patterns(const struct slow_steps *slow)
{
	const struct pace *pace = &slow->baseline.pace;
	struct formatted limit = format_duration(pace->median_ns + slow->baseline.threshold_ns);

	if (slow->n_slow == 0) {
		printf("\nNo step%s was slow (over %s)\n",
		       pace->n_warmup ? " after the warm-up" : "", limit.text);
		return;
	}

	printf("\n%zu slow step%s (over %s), %zu of them routine\n", slow->n_slow,
	       plural(slow->n_slow), limit.text, slow->n_routine);
	printf("  %6s %10s %7s  %s\n", "STEPS", "EACH", "OF RUN", "CAUSE");
	FOREACH(pattern, slow->patterns, MIN(slow->n_patterns, PATTERNS_SHOWN)) {
		struct phrase cause = words_reason(&pattern->reason);

		if (pattern->routine)
			cause = phrase_format("%s (%s)", cause.text, words_routine(pattern).text);
		print_hanging(phrase_format("  %6zu %10s %7s  ", pattern->n_steps,
		                            format_duration_change(pattern->reason.ns).text,
		                            format_percent(pattern->total_ns /
		                                           (pace->mean.ns * pace->mean.iterations))
		                                    .text)
		                      .text,
		              cause.text);
	}
	if (slow->n_patterns > PATTERNS_SHOWN)
		printf("  and %zu smaller cause%s\n", slow->n_patterns - PATTERNS_SHOWN,
		       plural(slow->n_patterns - PATTERNS_SHOWN));
}
