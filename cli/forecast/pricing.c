/* SPDX-License-Identifier: MIT */
#include "forecast/pricing.h"
#include "forecast/notation.h"

#define LOOPS_SHOWN 5
#define CHARGE_SHARE_SHOWN 0.005

/* Those without a label are left out of the text. */
static const struct {
	const char *key;
	const char *label;
} quantities[QUANTITY_RANKS] = {
	[QUANTITY_INSTRUCTIONS] = { "instructions", "instructions" },
	[QUANTITY_FLOPS] = { "flops", "floating-point operations" },
	[QUANTITY_BYTES] = { "bytes", "bytes moved" },
	[QUANTITY_STREAMED_BYTES] = { "streamed_bytes", NULL },
	[QUANTITY_WORKING_SET_BYTES] = { "working_set_bytes", "bytes in the working set" },
	[QUANTITY_RESIDENT_BYTES] = { "resident_bytes", NULL },
	[QUANTITY_ALLOCATED_BYTES] = { "allocated_bytes", "bytes allocated" },
	[QUANTITY_BLOCK_BYTES] = { "block_bytes", NULL },
	[QUANTITY_SENDS] = { "sends", "messages sent" },
	[QUANTITY_SENT_BYTES] = { "sent_bytes", "bytes sent" },
	[QUANTITY_COLLECTIVES] = { "collectives", "collective calls" },
	[QUANTITY_COLLECTIVE_BYTES] = { "collective_bytes", "bytes in those" },
};

static const char *const limit_keys[LIMITS] = {
	"l1", "l2", "l3", "l4", [LIMIT_ALLOCATOR] = "allocator", [LIMIT_MEMORY] = "memory",
};

static bool has_formula(const struct laws *laws, enum quantity quantity)
{
	return laws->formulas[quantity].formula.n_terms > 0;
}

static bool is_worth_telling(const struct model *model)
{
	const struct laws *laws = &model->laws;

	return model_has_counts(model) &&
	       (model->machine || laws->n_loops > 0 || has_formula(laws, QUANTITY_SENDS) ||
	        has_formula(laws, QUANTITY_COLLECTIVES));
}

void pricing_print_counts(const struct model *model)
{
	const struct laws *laws = &model->laws;

	if (!is_worth_telling(model))
		return;

	printf("%-*s %5s  %s\n", LABEL_WIDTH, "", "error", "in a step of one process");
	if (laws->n_loops > 0)
		printf("rounds of the loops that take %s of its work\n",
		       format_percent(laws->share).text);
	FOREACH(loop, laws->loops, MIN(laws->n_loops, LOOPS_SHOWN))
		print_fit(model->design, 2,
		          loop->about->line ? phrase_format("%s:%ju", loop->about->function,
		                                            (uintmax_t)loop->about->line)
		                                      .text
		                            : loop->about->function,
		          loop->rounds.candidates, 1);
	for (enum quantity i = 0; i < ELEMENTSOF(quantities); i++)
		if (quantities[i].label && has_formula(laws, i))
			print_fit(model->design, 0, quantities[i].label, &laws->formulas[i], 1);
	putchar('\n');
}

static void print_bill(const struct bill *bill)
{
	struct phrase list = { "" };

	for (enum charge charge = 0; charge < CHARGES; charge++)
		if (bill->ns[charge] >= CHARGE_SHARE_SHOWN * bill->total_ns)
			list = phrase_format("%s%s%s %s", list.text, *list.text ? ", " : "",
			                     charge_names[charge],
			                     format_duration(bill->ns[charge]).text);
	print_hanging("  of that       ", list.text);
}

static struct phrase say_limit(const struct machine *machine, unsigned limit)
{
	if (limit == LIMIT_ALLOCATOR)
		return phrase_format(
			"glibc gives each step's blocks back, unless MALLOC_TRIM_THRESHOLD_ and MALLOC_MMAP_THRESHOLD_ are raised");
	if (limit == LIMIT_MEMORY)
		return phrase_format("it outgrows the %s of memory",
		                     format_bytes(machine->memory_bytes).text);
	return phrase_format("the working set leaves the L%u cache (%s)", limit + 1,
	                     format_bytes(machine->cache_bytes[limit]).text);
}

/* Where a limit lies in the first variable that leads to it, with any other as in `x`. */
static size_t find_limit(const struct model *model, unsigned limit, const double *x, double *ret)
{
	size_t i = 0;

	while (i < model->design->n_variables &&
	       isnan(*ret = limit_find(&model->laws, model->machine, limit, x, i)))
		i++;
	return i;
}

void pricing_print_outlook(const struct model *model, const struct value *at, bool predicted)
{
	const struct design *design = model->design;
	const char *head = "limits          ";
	double x[FORMULA_VARIABLES], value = NAN;

	if (!model->machine)
		return;

	design_place(design, at, x);
	if (predicted && model->method == MODEL_COUNTS) {
		struct bill bill = tariff_price(&model->tariff, model->machine, x);

		print_bill(&bill);
	}
	print_hanging("machine         ", show_text(model->machine->cpu).text);
	for (unsigned limit = 0; limit < LIMITS; limit++) {
		size_t i = find_limit(model, limit, x, &value);

		if (i == design->n_variables)
			continue;
		print_hanging(head,
		              phrase_format("above %s=%.*g, %s", design_variable(design, i)->name,
		                            MAX(3, (int)log10(value) + 1), value,
		                            say_limit(model->machine, limit).text)
		                      .text);
		head = "                ";
	}
}

static json_t *loops_json(const struct laws *laws)
{
	json_t *loops = json_array();

	FOREACH(loop, laws->loops, laws->n_loops) {
		json_t *object =
			json_pack("{s:s?, s:s?, s:o}", "function", loop->about->function, "file",
		                  loop->about->file, "line",
		                  json_whole(loop->about->line ? (double)loop->about->line : NAN));

		json_object_update_new(
			object, fit_json(laws->design, loop->rounds.candidates, "coefficient"));
		json_array_append_new(loops, object);
	}
	return loops;
}

static json_t *limits_json(const struct model *model, const double *x)
{
	json_t *limits = json_array();
	double value = NAN;

	for (unsigned limit = 0; model->machine && limit < LIMITS; limit++) {
		size_t i = find_limit(model, limit, x, &value);

		if (i < model->design->n_variables)
			json_array_append_new(
				limits, json_pack("{s:s, s:s, s:o}", "limit", limit_keys[limit],
			                          "param", design_variable(model->design, i)->name,
			                          "above", json_fraction(value)));
	}
	return limits;
}

json_t *pricing_json(const struct model *model, const struct value *at)
{
	const struct laws *laws = &model->laws;
	json_t *formulas, *prices;
	double x[FORMULA_VARIABLES];

	if (!is_worth_telling(model))
		return json_object();

	design_place(model->design, at, x);
	formulas = json_object();
	for (enum quantity i = 0; i < ELEMENTSOF(quantities); i++) {
		json_t *fit;

		if (!has_formula(laws, i))
			continue;
		fit = fit_json(model->design, &laws->formulas[i], "coefficient");
		json_object_set_new(fit, "value", json_fraction(laws_value(laws, i, x)));
		json_object_set_new(formulas, quantities[i].key, fit);
	}

	prices = model->method == MODEL_COUNTS ? json_object() : json_null();
	for (enum charge i = 0; model->method == MODEL_COUNTS && i < CHARGES; i++)
		json_object_set_new(
			prices, phrase_format("%s_ns", charge_names[i]).text,
			json_whole(tariff_price(&model->tariff, model->machine, x).ns[i]));
	return json_pack("{s:o, s:o, s:s?, s:o, s:o}", "loops", loops_json(laws), "counts",
	                 formulas, "machine", model->machine ? model->machine->cpu : NULL, "prices",
	                 prices, "limits", limits_json(model, x));
}
