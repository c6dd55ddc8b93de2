/* SPDX-License-Identifier: MIT */
#include "forecast/notation.h"
#include "util/text.h"

struct phrase show_text(const char *text)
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

void print_setting(const struct design *design, const struct value *at)
{
	for (size_t i = 0; i < design->n_variables; i++)
		printf(" %s=%s", show_text(design_variable(design, i)->name).text,
		       show_value(at[i]).text);
}

void print_fit(const struct design *design, int indent, const char *label,
               const struct candidate *fit, double scale)
{
	CLEANUP(freep) char *text = formula_text(design, &fit->formula, scale);

	printf("%*s%s %5s  %s\n", indent, "", phrase_pad(label, LABEL_WIDTH - indent).text,
	       format_percent(fit->error).text, text ?: "");
}

json_t *setting_json(const struct design *design, const struct value *at)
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

static json_t *term_json(const struct design *design, const struct term *term, const char *key)
{
	json_t *powers = json_object(), *logs = json_object();

	for (size_t i = 0; i < design->n_variables; i++) {
		const char *name = design_variable(design, i)->name;

		json_object_set_new(powers, name,
		                    json_real((double)term->factors[i].power / POWER_UNIT));
		json_object_set_new(logs, name, json_integer(term->factors[i].logs));
	}
	return json_pack("{s:o, s:o, s:o}", key, json_fraction(term->coefficient), "powers", powers,
	                 "logs", logs);
}

json_t *fit_json(const struct design *design, const struct candidate *fit, const char *key)
{
	CLEANUP(freep) char *text = formula_text(design, &fit->formula, 1);
	json_t *terms = json_array();

	FOREACH(term, fit->formula.terms, fit->formula.n_terms)
		json_array_append_new(terms, term_json(design, term, key));
	return json_pack("{s:s?, s:o, s:o}", "formula", text, "terms", terms, "held_out_error",
	                 json_fraction(fit->error));
}
