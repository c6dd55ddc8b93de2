/* SPDX-License-Identifier: MIT */
#include "forecast/scaling.h"
#include "cli.h"
#include "forecast/json.h"
#include "output.h"
#include "util/fd.h"
#include "util/format.h"
#include "util/text.h"
#include "view/text.h"

#define LABEL_WIDTH 36

static const char *const method_names[] = {
	[MODEL_PHASES] = "phases",
	[MODEL_STEP] = "step",
	[MODEL_REGRESSION] = "regression",
};

static struct phrase show_text(const char *text)
{
	return phrase_fit(text, TEXT_COLUMNS);
}

static struct phrase show_value(struct value value)
{
	return value.text ? show_text(value.text) : phrase_format("%.10g", value.number);
}

/* The caller frees it. */
static char *formula_text(const struct design *design, const struct formula *formula, double scale)
{
	const char *names[FORMULA_VARIABLES] = { 0 };
	CLEANUP(buffer_done) struct buffer text = { 0 };

	for (size_t i = 0; i < design->n_variables; i++)
		names[i] = design_variable(design, i)->name;
	formula_write(formula, names, scale, &text);
	return text.failed ? NULL : text_printable(TAKE_PTR(text.data));
}

static void print_setting(const struct design *design, const struct value *at)
{
	for (size_t i = 0; i < design->n_variables; i++)
		printf(" %s=%s", show_text(design_variable(design, i)->name).text,
		       show_value(at[i]).text);
}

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

static void print_fit(const struct design *design, int indent, const char *label,
                      const struct candidate *fit)
{
	CLEANUP(freep) char *text = formula_text(design, &fit->formula, 1e-6);

	printf("%*s%s %5s  %s\n", indent, "", phrase_pad(label, LABEL_WIDTH - indent).text,
	       format_percent(fit->error).text, text ?: "");
}

static void print_formulas(const struct model *model)
{
	printf("%-*s %5s  %s\n", LABEL_WIDTH, "", "error", "milliseconds a step");
	print_fit(model->design, 0, "whole step", &model->step.candidates[0]);
	for (enum part_class class = 0; class < PART_CLASSES; class ++) {
		size_t printed = 0;

		FOREACH(part, model->parts, model->n_parts) {
			if (part->part->class != class)
				continue;
			if (printed++ == 0)
				puts(part_class_names[class]);
			print_fit(model->design, 2, part->part->label, &part->fit);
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

int scaling_print_text(const struct scaling *scaling)
{
	static const char *const methods[] = {
		[MODEL_PHASES] = "the sum of the phases",
		[MODEL_STEP] = "the formula for the whole step",
		[MODEL_REGRESSION] = "a regression",
	};
	const struct model *model = scaling->model;
	const struct model_part *dominant = model_dominant(model, scaling->at);

	print_heading(model->design);
	if (model->method != MODEL_REGRESSION)
		print_formulas(model);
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
	return EXIT_SUCCESS;
}

static json_t *setting_json(const struct design *design, const struct value *at)
{
	json_t *object = json_object();

	for (size_t i = 0; i < design->n_variables; i++) {
		const struct variable *variable = design_variable(design, i);

		json_object_set_new(object, variable->name,
		                    variable->categorical                ? json_string(at[i].text)
		                    : at[i].number == rint(at[i].number) ? json_whole(at[i].number)
		                                                         : json_real(at[i].number));
	}
	return object;
}

static json_t *row_setting_json(const struct design *design, const struct survey_row *row)
{
	struct value at[VARIABLES_MAX];

	for (size_t i = 0; i < design->n_variables; i++)
		at[i] = row->values[design->variables[i]];
	return setting_json(design, at);
}

static json_t *term_json(const struct design *design, const struct term *term)
{
	json_t *powers = json_object(), *logs = json_object();

	for (size_t i = 0; i < design->n_variables; i++) {
		const char *name = design_variable(design, i)->name;

		json_object_set_new(powers, name,
		                    json_real((double)term->factors[i].power / POWER_UNIT));
		json_object_set_new(logs, name, json_integer(term->factors[i].logs));
	}
	return json_pack("{s:o, s:o, s:o}", "coefficient_ns", json_fraction(term->coefficient),
	                 "powers", powers, "logs", logs);
}

static json_t *fit_json(const struct design *design, const struct candidate *fit)
{
	CLEANUP(freep) char *text = formula_text(design, &fit->formula, 1);
	json_t *terms = json_array();

	FOREACH(term, fit->formula.terms, fit->formula.n_terms)
		json_array_append_new(terms, term_json(design, term));
	return json_pack("{s:s?, s:o, s:o}", "formula", text, "terms", terms, "held_out_error",
	                 json_fraction(fit->error));
}

static json_t *parts_json(const struct scaling *scaling)
{
	const struct model *model = scaling->model;
	json_t *parts = json_array();

	FOREACH(part, model->parts, model->n_parts) {
		json_t *object = json_pack("{s:s, s:s, s:o}", "label", part->part->label, "class",
		                           part_class_names[part->part->class], "share",
		                           json_fraction(part_share(scaling, part)));

		json_object_update_new(object, fit_json(model->design, &part->fit));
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
	                    model->step.n ? fit_json(design, &model->step.candidates[0])
	                                  : json_null());
	json_object_set_new(object, "phases", parts_json(scaling));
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
