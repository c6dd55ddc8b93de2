/* SPDX-License-Identifier: MIT */

/*
 * Within one build, a loop's `code` settles it. A new build or an edited script has new codes, and
 * there the loop's place in the source does. A loop that was not read from the code is known only
 * by its marker and by the functions that its steps run.
 */

#include "insight/identity.h"
#include "insight/study.h"
#include "util/hash.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>

/* Two loops share helpers and an interpreter, but not this much of their time. */
#define OVERLAP_MIN 0.25

/* Two markers in one body give the same step. One in a loop within gives half of it or less. */
#define MARKER_STEP_FACTOR 1.8

static uint64_t key_of(const char *text)
{
	return text && *text ? hash_bytes(text, strlen(text)) : 0;
}

static struct event_frame head_of(const struct run_loop *loop)
{
	return loop->about->n_where > 0 ? loop->about->where[0] : (struct event_frame){ 0 };
}

static void add_function(struct loop_identity *identity, struct identity_function function)
{
	FOREACH(known, identity->functions, identity->n_functions)
		if (known->name == function.name) {
			known->share += function.share;
			return;
		}
	if (identity->n_functions < IDENTITY_FUNCTIONS)
		identity->functions[identity->n_functions++] = function;
}

/* Without a profile, a phase stands for the function that its label names first. */
static void add_phase(struct loop_identity *identity, const struct run_process *process,
                      const struct study_phase *weight)
{
	const struct event_phase_profile *profile = weight->phase->profile;
	const char *label = weight->phase->label;

	if (!profile || profile->n_functions == 0) {
		add_function(identity, (struct identity_function){
					       hash_bytes(label, strcspn(label, ",")),
					       .share = weight->share,
				       });
		return;
	}
	FOREACH(function, profile->functions, profile->n_functions)
		add_function(identity, (struct identity_function){
					       .name = key_of(function->name) ?: function->code,
					       .code = function->code,
					       .share = weight->share * fmax(function->share, 0),
					       .in_program = !function->library ||
		                                             streq(basename(function->library),
		                                                   process->name),
				       });
}

static void add_others(struct loop_identity *identity, const struct run_process *process,
                       const struct run_loop *loop)
{
	FOREACH(item, process->loops, process->n_loops) {
		const struct run_loop *other = *item;
		bool around = run_loop_is_within(process, loop, other);
		bool nested = around || run_loop_is_within(process, other, loop);

		if (other == loop || (identity->code && other->about->code == identity->code))
			continue;
		if (key_of(head_of(other).function) == identity->function)
			identity->place += nested ? around : head_of(other).line < identity->line;
		if (identity->n_others < IDENTITY_LEVELS)
			identity->others[identity->n_others++] =
				(struct identity_level){ other->about->code,
				                         nested ? key_of(other->marker) : 0 };
	}
}

static void set_name(struct loop_identity *identity, const struct run_loop *loop,
                     const char *hottest)
{
	struct event_frame head = head_of(loop);
	const char *function = head.function ?: loop->marker;
	char place[64] = "";

	if (head.file && head.line)
		snprintf(place, sizeof(place), " at %.32s:%ju", basename(head.file),
		         (uintmax_t)head.line);
	snprintf(identity->name, sizeof(identity->name), "loop %ju%s%.60s%s", (uintmax_t)loop->id,
	         function  ? " in "
	         : hottest ? " around "
	                   : "",
	         function ?: hottest ?: "", place);
}

int loop_identify(const struct run_process *process, const struct run_loop *loop,
                  struct loop_identity *ret)
{
	CLEANUP(freep) struct study_phase *phases = NULL;
	int n = study_weigh_phases(process, loop, loop->steps, loop->n_steps, &phases);
	struct event_frame head = head_of(loop);
	const char *file = head.file ? basename(head.file) : NULL;

	if (n < 0)
		return n;

	*ret = (struct loop_identity){
		.step_ns = loop->iterations ? (double)loop->total_ns / loop->iterations : NAN,
		.program = key_of(process->name),
		.code = loop->about->code,
		.marker = key_of(loop->marker),
		.function = key_of(head.function),
		.file = key_of(file),
		.line = head.line,
		.is_script = key_of(file) && strstr(process->command, file),
	};
	FOREACH(weight, phases, n)
		add_phase(ret, process, weight);
	add_others(ret, process, loop);
	set_name(ret, loop, n > 0 ? phases[0].phase->label : NULL);
	return 0;
}

static const struct identity_function *find_function(const struct loop_identity *identity,
                                                     const struct identity_function *wanted)
{
	FOREACH(function, identity->functions, identity->n_functions)
		if (function->name == wanted->name ||
		    (wanted->code && function->code == wanted->code))
			return function;
	return NULL;
}

/* The share of a's step in functions that b's runs too; NaN if unknown. */
static double overlap(const struct loop_identity *a, const struct loop_identity *b)
{
	double shared = 0, total = 0;

	FOREACH(function, a->functions, a->n_functions) {
		total += function->share;
		shared += find_function(b, function) ? function->share : 0;
	}
	return total > 0 && b->n_functions > 0 ? shared / total : NAN;
}

/* It cannot be ruled out where all the time goes to libraries. */
static bool may_be_rebuilt(const struct loop_identity *a, const struct loop_identity *b)
{
	bool profiled = false, unchanged = false;

	FOREACH(function, a->functions, a->n_functions) {
		const struct identity_function *other = find_function(b, function);

		profiled |= function->code != 0;
		if (!other || !other->code || !function->code)
			continue;
		if (other->code != function->code)
			return true;
		unchanged |= function->in_program;
	}
	return a->is_script || (profiled && !unchanged);
}

static bool is_other_level(const struct loop_identity *a, const struct loop_identity *b)
{
	FOREACH(level, b->others, b->n_others)
		if (a->code ? a->code == level->code
		            : a->marker && a->marker == level->marker && a->marker != b->marker)
			return true;
	return false;
}

static bool is_same_place(const struct loop_identity *a, const struct loop_identity *b)
{
	if (a->line && a->line == b->line && a->file == b->file)
		return true;
	return a->function && a->function == b->function && a->place == b->place;
}

bool loop_is_same(const struct loop_identity *a, const struct loop_identity *b)
{
	bool unlike = fmax(overlap(a, b), overlap(b, a)) < OVERLAP_MIN;

	if (a->code && a->code == b->code)
		return true;
	if (is_other_level(a, b) || is_other_level(b, a))
		return false;
	if (a->code && b->code && may_be_rebuilt(a, b) && is_same_place(a, b))
		return !unlike || a->program == b->program;
	if (a->code && b->code)
		return false;

	if (a->marker && a->marker == b->marker)
		return !unlike || a->program == b->program;
	if (a->marker && b->marker && fabs(log(a->step_ns / b->step_ns)) > log(MARKER_STEP_FACTOR))
		return false;
	return !unlike;
}

int loop_find_same(const struct run_process *process, const struct loop_identity *identity,
                   const struct run_loop **ret)
{
	const struct run_loop *best = NULL;
	struct loop_identity candidate;

	FOREACH(loop, process->loops, process->n_loops) {
		if ((*loop)->n_steps == 0 || (best && best->main_ns >= (*loop)->main_ns))
			continue;
		if (loop_identify(process, *loop, &candidate) < 0)
			return -ENOMEM;
		if (loop_is_same(identity, &candidate))
			best = *loop;
	}
	*ret = best;
	return 0;
}
