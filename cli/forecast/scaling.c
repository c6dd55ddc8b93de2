/* SPDX-License-Identifier: MIT */
#include "forecast/scaling.h"
#include "cli.h"
#include "forecast/notation.h"
#include "forecast/pricing.h"
#include "output.h"
#include "util/fd.h"
#include "util/format.h"

static const char *const method_names[] = {
	[MODEL_PHASES] = "phases",
	[MODEL_STEP] = "step",
	[MODEL_REGRESSION] = "regression",
	[MODEL_COUNTS] = "counts",
};

static void print_heading(const struct design *design)
{
	double low, high;

	printf("%s: %zu runs", show_text(design->survey->rows->process->name).text,
	       design->survey->n_rows);
	for (size_t i = 0; i < design->n_variables; i++) {
		design_range(design, i, &low, &high);
		printf(", %zu values of %s", design_levels(design, i),
		       show_text(design_variable(design, i)->name).text);
		if (!design_variable(design, i)->categorical)
			printf(" (%.10g to %.10g)", low, high);
	}
	puts("\n");
}

static void print_formulas(const struct model *model)
{
	printf("%-*s %5s  %s\n", LABEL_WIDTH, "", "error", "milliseconds a step");
	print_fit(model->design, 0, "whole step", &model->step.candidates[0], 1e-6);
	for (enum part_class class = 0; class < PART_CLASSES; class ++) {
		size_t printed = 0;

		FOREACH(part, model->parts, model->n_parts) {
			if (part->part->class != class)
				continue;
			if (printed++ == 0)
				puts(part_class_names[class]);
			print_fit(model->design, 2, part->part->label, &part->fit, 1e-6);
		}
	}
	putchar('\n');
}

static double part_share(const struct scaling *scaling, const struct model_part *part)
{
	const struct model *model = scaling->model;
	double total_ns = 0;

	FOREACH(other, model->parts, model->n_parts)
		total_ns += model_part_ns(model, other, scaling->at);
	return model_part_ns(model, part, scaling->at) / total_ns;
}

static void print_next(const struct design *design, const struct next_run *next)
{
	printf("run next       ");
	print_setting(design, next->at);
	printf(", of about %s a step: the interval would span a\n%16sfactor of %.2f, and not %.2f\n",
	       format_duration(next->step_ns).text, "", next->later_factor, next->factor);
}

int scaling_print_text(const struct scaling *scaling)
{
	static const char *const methods[] = {
		[MODEL_PHASES] = "the sum of the phases",
		[MODEL_STEP] = "the formula for the whole step",
		[MODEL_REGRESSION] = "a regression",
		[MODEL_COUNTS] = "the counts, at the machine's prices",
	};
	const struct model *model = scaling->model;
	const struct model_part *dominant = model_dominant(model, scaling->at);

	print_heading(model->design);
	if (model->method != MODEL_REGRESSION)
		print_formulas(model);
	pricing_print_counts(model);
	printf("model           %s%s%s\n", methods[model->method], model->reason ? ": " : "",
	       model->reason ?: "");
	printf("held-out error  %s\n", format_percent(model->error).text);
	if (dominant) {
		printf("will dominate   %s, with %s of a step at",
		       show_text(dominant->part->label).text,
		       format_percent(part_share(scaling, dominant)).text);
		print_setting(model->design, scaling->at);
		putchar('\n');
	}
	if (scaling->predicted) {
		printf("prediction      %s a step (90%%: %s to %s) at",
		       format_duration(scaling->prediction.value).text,
		       format_duration(scaling->prediction.low).text,
		       format_duration(scaling->prediction.high).text);
		print_setting(model->design, scaling->at);
		putchar('\n');
	}
	pricing_print_outlook(model, scaling->at, scaling->predicted);
	if (scaling->next)
		print_next(model->design, scaling->next);
	return EXIT_SUCCESS;
}

static json_t *row_setting_json(const struct design *design, const struct survey_row *row)
{
	struct value at[VARIABLES_MAX];

	for (size_t i = 0; i < design->n_variables; i++)
		at[i] = row->values[design->variables[i]];
	return setting_json(design, at);
}

static json_t *parts_json(const struct scaling *scaling)
{
	const struct model *model = scaling->model;
	json_t *parts = json_array();

	FOREACH(part, model->parts, model->n_parts) {
		json_t *object = json_pack("{s:s, s:s, s:o}", "label", part->part->label, "class",
		                           part_class_names[part->part->class], "share",
		                           json_fraction(part_share(scaling, part)));

		json_object_update_new(object,
		                       fit_json(model->design, &part->fit, "coefficient_ns"));
		json_array_append_new(parts, object);
	}
	return parts;
}

int scaling_print_json(const struct scaling *scaling)
{
	const struct model *model = scaling->model;
	const struct design *design = model->design;
	const struct model_part *dominant = model_dominant(model, scaling->at);
	json_t *object = json_object(), *points = json_array();

	if (scaling->predicted) {
		json_object_set_new(object, "iteration_ns", json_whole(scaling->prediction.value));
		json_object_set_new(object, "low_ns", json_whole(scaling->prediction.low));
		json_object_set_new(object, "high_ns", json_whole(scaling->prediction.high));
	}
	json_object_set_new(object, "at", setting_json(design, scaling->at));
	json_object_set_new(object, "method", json_string(method_names[model->method]));
	json_object_set_new(object, "reason", json_string(model->reason) ?: json_null());
	json_object_set_new(object, "held_out_error", json_fraction(model->error));
	json_object_set_new(object, "dominant",
	                    dominant ? json_string(dominant->part->label) : json_null());
	json_object_set_new(object, "step",
	                    model->step.n
	                            ? fit_json(design, &model->step.candidates[0], "coefficient_ns")
	                            : json_null());
	json_object_set_new(object, "phases", parts_json(scaling));
	json_object_update_new(object, pricing_json(model, scaling->at));
	if (scaling->next)
		json_object_set_new(
			object, "next",
			json_pack("{s:o, s:o, s:o, s:o}", "at",
		                  setting_json(design, scaling->next->at), "iteration_ns",
		                  json_whole(scaling->next->step_ns), "interval_factor",
		                  json_fraction(scaling->next->factor), "later_interval_factor",
		                  json_fraction(scaling->next->later_factor)));
	FOREACH(point, design->points, design->n_points)
		json_array_append_new(points, json_pack("{s:o, s:o, s:o}", "params",
		                                        row_setting_json(design, point->row),
		                                        "runs", json_whole(point->n_runs),
		                                        "measured_ns", json_whole(point->step_ns)));
	json_object_set_new(object, "points", points);
	return cli_print_json(object);
}

static void export_line(FILE *file, const struct design *design, const struct survey_row *row,
                        json_t *callpath, double ns)
{
	json_t *line =
		json_pack("{s:o, s:o, s:s, s:o}", "params", row_setting_json(design, row),
	                  "callpath", callpath, "metric", "time", "value", json_fraction(ns / 1e9));

	json_dumpf(line, file, JSON_REAL_PRECISION(9));
	fputc('\n', file);
	json_decref(line);
}

static bool part_occurs(const struct survey *survey, size_t part)
{
	FOREACH(row, survey->rows, survey->n_rows)
		if (row->part_ns[part] >= 1)
			return true;
	return false;
}

int scaling_export(const struct design *design, const char *path)
{
	const struct survey *survey = design->survey;
	CLEANUP(fclosep) FILE *file = NULL;

	for (size_t i = 0; i < design->n_variables; i++)
		if (design_variable(design, i)->categorical)
			return cli_fail(
				"Extra-P takes only numbers, and %s is categorical; export the logs of one category at a time",
				design_variable(design, i)->name);
	if (output_create("model", path, CONTENT_OTHER, &file) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	FOREACH(row, survey->rows, survey->n_rows) {
		export_line(file, design, row, json_string("step"), row->step_ns);
		for (size_t i = 0; i < survey->parts.n; i++) {
			const struct part *part = &survey->parts.parts[i];

			if (part_occurs(survey, i))
				export_line(file, design, row,
				            json_sprintf("step->%s->%s",
				                         part_class_names[part->class],
				                         part->label),
				            row->part_ns[i]);
		}
	}
	return fflush(file) != 0 || ferror(file) ? cli_fail("cannot write %s: %m", path)
	                                         : EXIT_SUCCESS;
}
