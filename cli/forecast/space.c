/* SPDX-License-Identifier: MIT */
#include "forecast/space.h"
#include "cli.h"
#include "insight/forecast/survey.h"
#include "job/options.h"
#include "util/array.h"
#include "util/text.h"

#define VALUES_MAX 1000

void space_done(struct space *space)
{
	FOREACH(param, space->params, space->n_params)
		free(param->values);
	space->n_params = 0;
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && strchr(" \t\r\n", end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

static int add_value(struct space_param *param, char *value)
{
	const size_t size_max = sizeof(((struct job_param *)0)->value) - 1;

	if (!*value || strlen(value) > size_max)
		return cli_usage("tune", "a value of %s is empty, or longer than %zu bytes",
		                 param->name, size_max);
	if (param->n_values > 0 && *value == '0' && strspn(value, "0123456789") == 3 && !value[3] &&
	    **param->values != '0')
		return cli_usage("tune", "commas part the values of %s: write 1000 for 1,000",
		                 param->name);
	if (param->n_values == VALUES_MAX)
		return cli_usage("tune", "%s has more than %d values", param->name, VALUES_MAX);
	FOREACH(other, param->values, param->n_values)
		if (streq(*other, value))
			return 0;
	if (ARRAY_RESERVE(param->values, param->values_capacity, param->n_values + 1) < 0)
		return cli_fail("out of memory");

	param->values[param->n_values++] = value;
	param->categorical |= isnan(value_from_text(value).number);
	return 0;
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(value_from_text(*(char *const *)a).number,
	               value_from_text(*(char *const *)b).number);
}

int space_add(struct space *space, char *text)
{
	struct job_param named;
	const char *list = job_param_split("tune", text, &named);
	struct space_param *param;
	double settings = 1;
	int status = 0;

	if (!list)
		return EXIT_USAGE;
	FOREACH(other, space->params, space->n_params)
		if (streq(other->name, named.name))
			return cli_usage("tune", "--param %s is given twice", named.name);
	if (space->n_params == JOB_PARAMS_MAX)
		return cli_usage("tune", "a job has at most %d parameters", JOB_PARAMS_MAX);

	param = &space->params[space->n_params++];
	text_copy(param->name, sizeof(param->name), named.name);
	for (char *rest = text + (list - text); rest && status == 0;)
		status = add_value(param, trim(strsep(&rest, ",")));
	if (status != 0)
		return status;
	if (!param->categorical)
		qsort(param->values, param->n_values, sizeof(*param->values), compare_numbers);

	FOREACH(other, space->params, space->n_params)
		settings *= other->n_values;
	if (settings > TUNER_SETTINGS_MAX)
		return cli_usage("tune", "the parameters give more than %d settings",
		                 TUNER_SETTINGS_MAX);
	return 0;
}

bool space_is_amount(const struct space *space, const char *name)
{
	FOREACH(param, space->params, space->n_params)
		if (streq(param->name, name))
			return !param->categorical && value_from_text(param->values[0]).number > 0;
	return false;
}

void space_describe(const struct space *space, struct tuner *tuner)
{
	tuner->n_axes = space->n_params;
	for (size_t i = 0; i < space->n_params; i++)
		tuner->axes[i] = (struct tuner_axis){ space->params[i].n_values,
			                              space->params[i].categorical };
}

void space_select(const struct space *space, const struct tuner *tuner, size_t setting,
                  struct job_options *options)
{
	options->n_params = space->n_params;
	for (size_t i = 0; i < space->n_params; i++) {
		struct job_param *param = &options->params[i];

		text_copy(param->name, sizeof(param->name), space->params[i].name);
		text_copy(param->value, sizeof(param->value),
		          space->params[i].values[tuner_level(tuner, setting, i)]);
	}
}

static const struct job_param *param_at(const char *text, const struct job_options *options)
{
	FOREACH(param, options->params, *text == '{' ? options->n_params : 0) {
		size_t length = strlen(param->name);

		if (strncmp(text + 1, param->name, length) == 0 && text[1 + length] == '}')
			return param;
	}
	return NULL;
}

/* ${NAME} belongs to a shell, which finds the same value in its environment. */
static void substitute_word(const char *word, const struct job_options *options,
                            struct buffer *text)
{
	for (const char *c = word; *c; c++) {
		const struct job_param *param =
			c > word && c[-1] == '$' ? NULL : param_at(c, options);

		if (param) {
			buffer_append_text(text, param->value);
			c += strlen(param->name) + 1;
		} else {
			buffer_append(text, c, 1);
		}
	}
	buffer_append(text, "", 1);
}

char **space_substitute(char *const *command, const struct job_options *options)
{
	CLEANUP(buffer_done) struct buffer text = { 0 };
	char **words, *word;
	size_t n = 0;

	while (command[n])
		substitute_word(command[n++], options, &text);
	words = text.failed || n == 0 ? NULL : calloc(1, (n + 1) * sizeof(*words) + text.size);
	if (!words)
		return NULL;

	word = memcpy(words + n + 1, text.data, text.size);
	for (size_t i = 0; i < n; i++, word += strlen(word) + 1)
		words[i] = word;
	return words;
}
