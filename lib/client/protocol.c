/* SPDX-License-Identifier: MIT */
#include "client/protocol.h"
#include "client/client.h"
#include <errno.h>
#include <jansson.h>

static const struct {
	int code;
	const char *name;
} errors[] = {
	{ -ESRCH, CLIENT_INTERFACE ".NoSuchProcess" },
	{ -ENOENT, CLIENT_INTERFACE ".NoSuchJob" },
	{ -EPERM, CLIENT_INTERFACE ".NotPermitted" },
	{ -EEXIST, CLIENT_INTERFACE ".AlreadyAttached" },
	{ -EDQUOT, CLIENT_INTERFACE ".LimitReached" },
	{ -EINVAL, CLIENT_INTERFACE ".InvalidRequest" },
	{ -ENOBUFS, CLIENT_INTERFACE ".TooSlow" },
};

enum option_type {
	OPTION_BOOL,
	OPTION_REAL,
	OPTION_COUNT,
	OPTION_TEXT,
	OPTION_PARAMS,
};

/* clang-format off */
#define OPTION(member, type) \
	{ #member, OPTION_##type, offsetof(struct job_options, member), \
	  sizeof(((struct job_options *)0)->member) }
/* clang-format on */

static const struct option_field {
	const char *key;
	enum option_type type;
	size_t offset;
	size_t size;
} option_fields[] = {
	OPTION(budget, REAL),          OPTION(no_markers, BOOL), OPTION(no_bpf, BOOL),
	OPTION(prefetch, BOOL),        OPTION(hugepages, BOOL),  OPTION(demote, BOOL),
	OPTION(total, COUNT),          OPTION(marker, TEXT),     OPTION(code_source, TEXT),
	OPTION(memory_source, TEXT),   OPTION(events, TEXT),     OPTION(params, PARAMS),
	OPTION(slurm_job, COUNT),      OPTION(slurm_step, TEXT), OPTION(slurm_name, TEXT),
	OPTION(slurm_limit_ns, COUNT),
};

const char *protocol_error_name(int code)
{
	FOREACH(entry, errors, ELEMENTSOF(errors))
		if (entry->code == code)
			return entry->name;
	return CLIENT_INTERFACE ".Failed";
}

int protocol_error_code(const char *name)
{
	FOREACH(entry, errors, ELEMENTSOF(errors))
		if (streq(entry->name, name))
			return entry->code;
	return -EIO;
}

static json_t *params_to_json(const struct job_options *options)
{
	json_auto_t *json = json_object();

	FOREACH(param, options->params, options->n_params)
		if (json_object_set_new(json, param->name, json_string(param->value)) < 0)
			return NULL;
	return TAKE_PTR(json);
}

static json_t *option_to_json(const struct option_field *field, const struct job_options *options)
{
	const void *member = (const char *)options + field->offset;

	switch (field->type) {
	case OPTION_BOOL:
		return json_boolean(*(const bool *)member);
	case OPTION_REAL:
		return json_real(*(const double *)member);
	case OPTION_COUNT:
		return json_integer(*(const json_int_t *)member);
	case OPTION_TEXT:
		return json_string(member);
	default:
		return params_to_json(options);
	}
}

json_t *protocol_options_to_json(const struct job_options *options)
{
	json_auto_t *json = json_object();

	FOREACH(field, option_fields, ELEMENTSOF(option_fields))
		if (json_object_set_new(json, field->key, option_to_json(field, options)) < 0)
			return NULL;
	return TAKE_PTR(json);
}

static bool text_fits(char *destination, size_t size, const char *text)
{
	if (!text || strlen(text) >= size)
		return false;
	memcpy(destination, text, strlen(text) + 1);
	return true;
}

static bool params_from_json(json_t *json, struct job_options *options)
{
	const char *name;
	json_t *value;

	if (!json_is_object(json) || json_object_size(json) > JOB_PARAMS_MAX)
		return false;

	json_object_foreach(json, name, value) {
		struct job_param *param = &options->params[options->n_params++];

		if (!*name || !text_fits(param->name, sizeof(param->name), name) ||
		    !text_fits(param->value, sizeof(param->value), json_string_value(value)))
			return false;
	}
	return true;
}

static bool option_from_json(const struct option_field *field, json_t *json,
                             struct job_options *options)
{
	void *member = (char *)options + field->offset;

	switch (field->type) {
	case OPTION_BOOL:
		*(bool *)member = json_is_true(json);
		return json_is_boolean(json);
	case OPTION_REAL:
		*(double *)member = json_number_value(json);
		return json_is_number(json) && json_number_value(json) >= 0;
	case OPTION_COUNT:
		*(uint64_t *)member = (uint64_t)json_integer_value(json);
		return json_is_integer(json) && json_integer_value(json) >= 0;
	case OPTION_TEXT:
		return text_fits(member, field->size, json_string_value(json));
	default:
		return params_from_json(json, options);
	}
}

static const struct option_field *option_find(const char *key)
{
	FOREACH(field, option_fields, ELEMENTSOF(option_fields))
		if (streq(field->key, key))
			return field;
	return NULL;
}

int protocol_options_from_json(json_t *json, struct job_options *ret, struct error *error)
{
	struct job_options options = { 0 };
	const char *key;
	json_t *value;

	if (json && !json_is_null(json) && !json_is_object(json))
		return error_set(error, -EINVAL, "the options must be an object");

	json_object_foreach(json, key, value) {
		const struct option_field *field = option_find(key);

		if (!field)
			return error_set(error, -EINVAL, "this daemon knows no option '%s'", key);
		if (!json_is_null(value) && !option_from_json(field, value, &options))
			return error_set(error, -EINVAL,
			                 "the option '%s' has the wrong type, sign or length", key);
	}
	*ret = options;
	return 0;
}
