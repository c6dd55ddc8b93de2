/* SPDX-License-Identifier: MIT */
#include "offload/devices.h"
#include "cli.h"
#include "offload/helper.h"
#include "util/text.h"
#include <errno.h>

#define FIGURE(member) #member, offsetof(struct accelerator, member)

static const struct {
	const char *key;
	size_t offset;
} figures[] = {
	{ FIGURE(units) },
	{ FIGURE(memory_bytes) },
	{ FIGURE(launch_ns) },
	{ FIGURE(scalar_flops_per_ns) },
	{ FIGURE(vector_flops_per_ns) },
	{ FIGURE(bytes_per_ns) },
	{ FIGURE(transfer_bytes_per_ns) },
};

const char *device_from_json(const json_t *object, struct accelerator *ret)
{
	const json_t *shares_memory = json_object_get(object, "shares_memory");

	*ret = (struct accelerator){
		.is_cpu = streq(json_string_value(json_object_get(object, "kind")), "cpu"),
		.shares_memory = json_is_true(shares_memory),
	};
	text_copy(ret->name, sizeof(ret->name), json_string_value(json_object_get(object, "name")));
	if (!ret->name[0])
		return "name";
	FOREACH(figure, figures, ELEMENTSOF(figures)) {
		double value = json_number_value(json_object_get(object, figure->key));

		if (!(value >= 1e-9 && value < 1e18))
			return figure->key;
		*(double *)((char *)ret + figure->offset) = value;
	}
	return json_is_boolean(shares_memory) ? NULL : "shares_memory";
}

static json_t *measure_one(const struct helper *helper, json_int_t index, struct error *error)
{
	struct phrase option = phrase_format("--device=%d", (int)index);
	json_auto_t *object = helper_ask(
		helper, (const char *[]){ helper->path, "measure", option.text, NULL }, error);
	struct accelerator device;
	const char *wrong = object ? device_from_json(object, &device) : NULL;

	if (wrong)
		error_format(error, -EBADMSG, "its \"%s\" makes no sense; check it with clinfo",
		             wrong);
	if (!object || wrong)
		return NULL;
	json_object_set_new(object, "index", json_integer(index));
	return TAKE_PTR(object);
}

json_t *devices_measure(double timeout_ns, struct error *error)
{
	json_auto_t *count = NULL, *devices = json_array();
	struct helper helper;

	if (helper_find(&helper, timeout_ns, error) < 0)
		return NULL;

	count = helper_ask(&helper, (const char *[]){ helper.path, "devices", NULL }, error);
	if (!count)
		cli_warn("%s", error->message);
	for (json_int_t i = 0; i < json_integer_value(count); i++)
		if (json_array_append_new(devices, measure_one(&helper, i, error)) < 0)
			cli_warn("device %d: %s", (int)i, error->message);
	if (json_array_size(devices) > 0)
		return TAKE_PTR(devices);

	error_format(error, -ENODEV,
	             count && json_integer_value(count) == 0
	                     ? "there is no OpenCL device; install your GPU's OpenCL driver"
	                     : "no OpenCL device could be measured");
	return NULL;
}

struct phrase device_describe(const struct accelerator *device)
{
	return phrase_format("%s: %s%.0f compute unit%s, %s", device->name,
	                     device->is_cpu ? "a CPU and no GPU, " : "", device->units,
	                     device->units == 1 ? "" : "s",
	                     device->shares_memory ? "in the host's memory"
	                                           : "with memory of its own");
}

static long index_of(const json_t *devices, size_t i)
{
	const json_t *index = json_object_get(json_array_get(devices, i), "index");

	return json_is_integer(index) ? (long)json_integer_value(index) : (long)i;
}

void devices_print(const json_t *devices, const char *excuse)
{
	struct accelerator device;

	if (!devices)
		print_hanging("devices      ", phrase_format("%s", excuse).text);
	for (size_t i = 0; i < json_array_size(devices); i++) {
		device_from_json(json_array_get(devices, i), &device);
		print_hanging(phrase_format("device %-6ld", index_of(devices, i)).text,
		              device_describe(&device).text);
		print_hanging(
			"             ",
			phrase_format(
				"%.1f GFLOP/s scalar, %.1f in vectors; %.1f GB/s from memory, %.1f GB/s to the host; a launch takes %s",
				device.scalar_flops_per_ns, device.vector_flops_per_ns,
				device.bytes_per_ns, device.transfer_bytes_per_ns,
				format_duration(device.launch_ns).text)
				.text);
	}
}

const json_t *devices_choose(const json_t *devices, long index)
{
	const json_t *chosen = NULL;
	struct accelerator best = { 0 }, device;

	for (size_t i = 0; i < json_array_size(devices); i++) {
		if (index >= 0 && index_of(devices, i) != index)
			continue;

		/* A broken one is chosen, so that the caller can say what is wrong with it. */
		if (device_from_json(json_array_get(devices, i), &device))
			return json_array_get(devices, i);
		if (!chosen || (COMPARE(best.is_cpu, device.is_cpu)
		                        ?: COMPARE(device.bytes_per_ns, best.bytes_per_ns)) > 0) {
			chosen = json_array_get(devices, i);
			best = device;
		}
	}
	return chosen;
}
