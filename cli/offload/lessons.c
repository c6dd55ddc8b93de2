/* SPDX-License-Identifier: MIT */
#include "offload/lessons.h"
#include "forecast/json.h"
#include "util/text.h"

#define FIGURE(member) #member, offsetof(struct traits, member)

static const struct {
	const char *key;
	size_t offset;
} figures[] = {
	{ FIGURE(ns) },
	{ FIGURE(threads) },
	{ FIGURE(launches) },
	{ FIGURE(streamed_bytes) },
	{ FIGURE(footprint_bytes) },
	{ FIGURE(vector_share) },
	{ FIGURE(library_share) },
};

json_t *traits_to_json(const struct traits *traits)
{
	json_t *object = json_object();

	for (enum trait trait = 0; trait < TRAITS; trait++)
		json_object_set_new(object, trait_names[trait],
		                    json_fraction(traits->values[trait]));
	FOREACH(figure, figures, ELEMENTSOF(figures))
		json_object_set_new(
			object, figure->key,
			json_fraction(*(const double *)((const char *)traits + figure->offset)));
	return object;
}

static double amount(const json_t *value)
{
	double number = json_number_value(value);

	return json_is_number(value) && number >= 0 && number < 1e18 ? number : NAN;
}

static bool traits_from_json(const json_t *object, struct traits *ret)
{
	*ret = (struct traits){ .obstacle =
		                        json_is_null(object) ? "its traits are unknown" : NULL };
	if (ret->obstacle)
		return true;

	for (enum trait trait = 0; trait < TRAITS; trait++)
		ret->values[trait] = amount(json_object_get(object, trait_names[trait]));
	FOREACH(figure, figures, ELEMENTSOF(figures))
		if (isnan(*(double *)((char *)ret + figure->offset) =
		                  amount(json_object_get(object, figure->key))))
			return false;
	return ret->ns >= 1 && ret->threads >= 1 && ret->vector_share <= 1 &&
	       ret->values[TRAIT_WIDTH] > 0 && ret->values[TRAIT_TRANSFER] >= 0;
}

bool lesson_take_sweep(struct lesson *lesson, const json_t *array)
{
	for (size_t i = 0; i < SWEEP_SHARES; i++) {
		lesson->sweep_ns[i] = amount(json_array_get(array, i));
		if (!(lesson->sweep_ns[i] >= 1))
			return false;
	}
	return json_array_size(array) == SWEEP_SHARES;
}

json_t *training_to_json(const struct training *training)
{
	json_t *kernels = json_array();

	FOREACH(lesson, training->lessons, training->n_lessons) {
		json_t *sweep = json_array();

		FOREACH(ns, lesson->sweep_ns, SWEEP_SHARES)
			json_array_append_new(sweep, json_whole(*ns));
		json_array_append_new(kernels,
		                      json_pack("{ss so so}", "kernel", lesson->kernel, "traits",
		                                lesson->traits.obstacle
		                                        ? json_null()
		                                        : traits_to_json(&lesson->traits),
		                                "sweep_ns", sweep));
	}
	return json_pack("{ss so so}", "device", training->device.name, "units",
	                 json_whole(training->device.units), "kernels", kernels);
}

const char *training_from_json(struct training *training, const json_t *object)
{
	const json_t *kernels = json_object_get(object, "kernels");

	training->n_lessons = 0;
	if (!streq(json_string_value(json_object_get(object, "device")), training->device.name) ||
	    json_number_value(json_object_get(object, "units")) != training->device.units)
		return NULL;
	if (json_array_size(kernels) > TREE_EXAMPLES_MAX)
		return "kernels";

	FOREACH(lesson, training->lessons, json_array_size(kernels)) {
		const json_t *item = json_array_get(kernels, training->n_lessons++);

		text_copy(lesson->kernel, sizeof(lesson->kernel),
		          json_string_value(json_object_get(item, "kernel")));
		if (!traits_from_json(json_object_get(item, "traits"), &lesson->traits))
			return "traits";
		if (!lesson_take_sweep(lesson, json_object_get(item, "sweep_ns")))
			return "sweep_ns";
	}
	return NULL;
}
