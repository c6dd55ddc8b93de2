/* SPDX-License-Identifier: MIT */
#include "insight/forecast/survey.h"
#include "insight/crowd.h"
#include "insight/identity.h"
#include "util/array.h"
#include "util/parse.h"
#include <errno.h>

#define STEPS_MIN 3

struct value value_from_text(const char *text)
{
	struct value value = { text, NAN };

	if (text)
		parse_quantity(text, &value.number);
	return value;
}

void survey_done(struct survey *survey)
{
	free(TAKE_PTR(survey->rows));
}

int survey_find(const struct survey *survey, const char *name)
{
	for (size_t i = 0; i < survey->n_variables; i++)
		if (streq(survey->variables[i].name, name))
			return (int)i;
	return -1;
}

/* A --param wins over what phased has measured under the same name. */
static int set_value(struct survey *survey, struct survey_row *row, const char *name,
                     enum variable_origin origin, struct value value)
{
	int index = survey_find(survey, name);
	struct variable *variable;

	if (!value_is_known(value))
		return 0;
	if (index < 0) {
		if (survey->n_variables == VARIABLES_MAX)
			return -E2BIG;
		index = (int)survey->n_variables++;
		survey->variables[index] = (struct variable){ .name = name, .origin = origin };
	}
	if (!value_is_known(row->values[index])) {
		variable = &survey->variables[index];
		variable->origin = MIN(variable->origin, origin);
		variable->categorical |= isnan(value.number);
		row->values[index] = value;
	}
	return 0;
}

/* The phases' counters, weighted by their shares. */
static struct event_counters mean_counters(const struct event_status *status)
{
	struct event_counters sum = { 0 };
	double total = 0;

	FOREACH(phase, status->profile, status->n_profile)
		if (phase->counters) {
			sum.ipc += phase->share * phase->counters->ipc;
			sum.cache_mpki += phase->share * phase->counters->cache_mpki;
			sum.branch_mpki += phase->share * phase->counters->branch_mpki;
			total += phase->share;
		}
	return (struct event_counters){
		.ipc = total > 0 ? sum.ipc / total : NAN,
		.cache_mpki = total > 0 ? sum.cache_mpki / total : NAN,
		.branch_mpki = total > 0 ? sum.branch_mpki / total : NAN,
	};
}

static double count_ranks(const struct run_process *process)
{
	int64_t highest = 0;

	FOREACH(other, process->job->processes, process->job->n_processes)
		highest = MAX(highest, (*other)->rank);
	return process->ranks ? (double)process->ranks : (double)highest + 1;
}

static int set_values(struct survey *survey, struct survey_row *row, const struct pace *pace)
{
	const struct event_status none = { 0 }, *status = row->process->status ?: &none;
	const struct event_start *start = row->process->job->start;
	const struct event_counters counters = mean_counters(status);
	const struct {
		const char *name;
		enum variable_origin origin;
		double number;
	} measured[] = {
		{ "ranks", VARIABLE_LAYOUT, count_ranks(row->process) },
		{ "threads", VARIABLE_LAYOUT,
		  status->thread_count ? (double)status->thread_count : NAN },
		{ "resident_bytes", VARIABLE_COUNTER,
		  status->resident_bytes ? (double)status->resident_bytes : NAN },
		{ "faults", VARIABLE_COUNTER, pace->mean.usage[USAGE_MINOR_FAULTS] },
		{ "ipc", VARIABLE_COUNTER, counters.ipc },
		{ "cache_mpki", VARIABLE_COUNTER, counters.cache_mpki },
		{ "branch_mpki", VARIABLE_COUNTER, counters.branch_mpki },
	};
	int r = 0;

	FOREACH(value, row->values, VARIABLES_MAX)
		*value = value_from_text(NULL);
	FOREACH(param, start->params, start->n_params)
		r = r
		            ?: set_value(survey, row, param->name, VARIABLE_PARAM,
		                         value_from_text(param->value));
	FOREACH(item, measured, ELEMENTSOF(measured))
		r = r
		            ?: set_value(survey, row, item->name, item->origin,
		                         (struct value){ NULL, item->number });
	return r;
}

/* A job with a core for each of its threads waits for one only because of its neighbours. */
static double foreign_share(const struct run_process *process, const struct pace *pace)
{
	struct crowd crowd = crowd_of(process);

	if (crowd.cpus == 0 || crowd_is_too_large(crowd))
		return 0;
	return fmax(blend_split(&pace->mean).runqueue, 0);
}

int survey_add(struct survey *survey, const struct run_process *process, const char *origin,
               struct error *error)
{
	const struct run_loop *loop = run_process_main_loop(process);
	struct survey_row row = { .origin = origin, .process = process };
	struct pace pace;

	if (loop->iterations < STEPS_MIN || loop->total_ns == 0)
		return error_set(error, -ENODATA, "%s has too few steps: %ju seen, %d needed",
		                 origin, (uintmax_t)loop->iterations, STEPS_MIN);
	if (survey->n_rows == 0)
		parts_init(&survey->parts);
	if (ARRAY_RESERVE(survey->rows, survey->rows_capacity, survey->n_rows + 1) < 0 ||
	    pace_measure(loop, 0, &pace) < 0)
		return error_set(error, -ENOMEM, "%m");

	row.foreign = foreign_share(process, &pace);
	if (parts_split(&survey->parts, process, loop, &pace, row.foreign, row.part_ns) < 0)
		return error_set(error, -ENOMEM, "%m");
	if (set_values(survey, &row, &pace) < 0)
		return error_set(error, -E2BIG,
		                 "with %s, the logs name more than %d parameters and counters",
		                 origin, VARIABLES_MAX);

	row.step_ns = fmax(pace.mean.ns * (1 - row.foreign), 1);
	survey->rows[survey->n_rows++] = row;
	return 0;
}

/* A category may well choose between algorithms, or between builds. */
static bool same_categories(const struct survey *survey, const struct survey_row *a,
                            const struct survey_row *b)
{
	for (size_t i = 0; i < survey->n_variables; i++)
		if (survey->variables[i].categorical && !value_equal(a->values[i], b->values[i]))
			return false;
	return true;
}

/* The runs differ in size, so the length of a step says nothing of which loop it is. */
static int identify(const struct survey_row *row, struct loop_identity *ret)
{
	int r = loop_identify(row->process, run_process_main_loop(row->process), ret);

	ret->step_ns = NAN;
	return r;
}

static int check_loops(const struct survey_row *a, const struct survey_row *b, bool one_category,
                       struct error *error)
{
	struct loop_identity of_a, of_b;

	if (identify(a, &of_a) < 0 || identify(b, &of_b) < 0)
		return error_set(error, -ENOMEM, "%m");
	if (loop_is_same(&of_a, &of_b) || !(one_category || (of_a.code && of_b.code)))
		return 0;
	return error_set(error, -EXDEV, "the logs are of different %s: %s has %s, and %s has %s",
	                 of_a.code && of_b.code ? "loops" : "programs or loops", a->origin,
	                 of_a.name, b->origin, of_b.name);
}

int survey_check_alike(const struct survey *survey, struct error *error)
{
	const struct survey_row *first = survey->rows;

	FOREACH(row, survey->rows, survey->n_rows) {
		const struct run_process *a = first->process, *b = row->process;
		const char *cpu_a = a->job->start->cpu, *cpu_b = b->job->start->cpu;
		bool one_category = same_categories(survey, first, row);
		int r;

		if (cpu_a && cpu_b && !streq(cpu_a, cpu_b))
			return error_set(
				error, -EXDEV,
				"the logs are of different machines: %s ran on %s, and %s on %s",
				first->origin, cpu_a, row->origin, cpu_b);
		if (one_category && !streq(a->name, b->name))
			return error_set(
				error, -EXDEV,
				"the logs are of different programs: %s ran %s, and %s ran %s",
				first->origin, a->name, row->origin, b->name);
		r = check_loops(first, row, one_category, error);
		if (r < 0)
			return r;
	}
	return 0;
}
