/* SPDX-License-Identifier: MIT */
#pragma once

/* What the analysis found, in the words that every view uses. */

#include "insight/study.h"
#include "view/text.h"

/* A command line with only the last part of each path. */
struct phrase words_command(const char *command);

/* "lmp -in in.lj (rank 1, pid 4711)", with the command cut to `columns`. */
struct phrase words_process(const struct run_process *process, int columns);

/* "583 steps of 25.8 ms", for a study that has a loop. */
struct phrase words_steps(const struct study *study);

/* "solve at main.c:42". */
struct phrase words_frame(const struct event_frame *frame);

/* "backward > sgemm". */
struct phrase words_row(const struct outline_row *row);

/* "main.c:42", or nothing. */
struct phrase words_line(const struct event_frame *frame);

/* The head of a loop as above, or its marker, or nothing. */
struct phrase words_place(const struct run_loop *loop);

/* "loop 2 in solve at main.c:42". */
struct phrase words_loop(const struct run_loop *loop);

/* "step 412 of 600; 3 min 10 s left", as far as that is known. */
struct phrase words_progress(const struct eta *eta, bool with_bar);

/* "waiting for a core", "extra phase build_neighbours". */
struct phrase words_reason(const struct reason *reason);

/* "measured", "time measured, phase from about 12 samples". */
struct phrase words_basis(const struct reason *reason);

/* "routine, about every 20 steps". */
struct phrase words_routine(const struct pattern *pattern);

/* "steady", "slowing: +7.5%". */
struct phrase words_trend(double trend);

/* "killed by SIGKILL, for lack of memory", "exit code 2"; nothing for NULL or success. */
struct phrase words_ending(const struct event_ending *ending);

/* "prefetch: 1.20 GiB read ahead; steps were 2.10 times as fast (1.80 to 2.40)". */
struct phrase words_outcome(enum action_kind kind, const struct run_action *action);

/* A stall, slowdown, pressure or action event. */
struct phrase words_alert(const struct event *event);

/* How far the figures of a process can be trusted. `pace` is NULL without a loop. */
struct quality {
	struct {
		const char *topic;
		struct phrase phrase;
		bool warning;
	} notes[12];
	size_t n_notes;
};

void words_quality(const struct run *run, const struct run_process *process,
                   const struct run_loop *loop, const struct pace *pace, struct quality *ret);

void print_quality(const struct quality *quality);

/* The heading and rows of the causes of slow steps. */
void print_patterns(const struct slow_steps *slow);
