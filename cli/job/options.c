/* SPDX-License-Identifier: MIT */
#include "job/options.h"
#include "cli.h"
#include "util/parse.h"
#include "util/text.h"
#include <ctype.h>

const char job_options_help[] =
	"Job options:\n"
	"  --budget PERCENT    the most that watching may cost, of the job's CPU time (1%)\n"
	"  --marker SYMBOL     a function, or FILE.py:LINE, that runs once a step\n"
	"  --no-markers        set no hardware breakpoints\n"
	"  --apply LIST        act on predictions: prefetch, hugepages, demote\n"
	"  --param NAME=VALUE  label the run, for 'model'; may be repeated\n"
	"  --total N           the steps that the job will take, for 'eta' and 'top'\n"
	"  --events LIST       hardware or software events to count, or none\n"
	"  --code SOURCE       sample code by branch, cycles or clock (auto)\n"
	"  --memory SOURCE     find addresses by pebs, ibs, decode or none (auto)\n"
	"  --no-bpf            use perf rings even where BPF works";

static int set_text(const char *command, const char *what, char *field, size_t size,
                    const char *text)
{
	size_t length;

	text += strspn(text, " \t");
	for (length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
		length--;
	if (length == 0)
		return cli_usage(command, "%s is empty", what);
	if (length >= size)
		return cli_usage(command, "%s is longer than %zu bytes", what, size - 1);
	text_copy(field, length + 1, text);
	return 0;
}

static int set_source(const char *command, const char *option, char *field, size_t size,
                      const char *choices)
{
	if (strcasecmp(optarg, "auto") == 0) {
		*field = '\0';
		return 0;
	}
	for (const char *choice = choices; *choice; choice += strspn(choice, ", ")) {
		size_t length = strcspn(choice, ",");

		if (strlen(optarg) == length && strncasecmp(optarg, choice, length) == 0) {
			text_copy(field, MIN(size, length + 1), choice);
			return 0;
		}
		choice += length;
	}
	return cli_usage(command, "%s takes %s or auto, not '%s'", option, choices, optarg);
}

static int set_actions(const char *command, struct job_options *options)
{
	CLEANUP(freep) char *list = strdup(optarg);
	char *state, *name = list ? strtok_r(list, ", ", &state) : NULL;

	do {
		if (name && strcasecmp(name, "prefetch") == 0)
			options->prefetch = true;
		else if (name && strcasecmp(name, "hugepages") == 0)
			options->hugepages = true;
		else if (name && strcasecmp(name, "demote") == 0)
			options->demote = true;
		else
			return cli_usage(command,
			                 "--apply takes prefetch, hugepages and demote, not '%s'",
			                 name ?: "");
	} while ((name = strtok_r(NULL, ", ", &state)));
	return 0;
}

const char *job_param_split(const char *command, const char *text, struct job_param *ret)
{
	const char *name = text + strspn(text, " \t"), *end = name, *equals;

	while ((isascii(*end) && isalnum(*end)) || (*end && strchr("_.-", *end)))
		end++;
	equals = end + strspn(end, " \t");
	if (end == name || *equals != '=' || (size_t)(end - name) >= sizeof(ret->name)) {
		cli_warn_usage(
			command,
			"'%s' is not NAME=VALUE, with a name of up to %zu letters, digits or _.-",
			text, sizeof(ret->name) - 1);
		return NULL;
	}
	text_copy(ret->name, end - name + 1, name);
	return equals + 1;
}

/* "1,5" and "500m" look like numbers, but have more than one reading. */
static void warn_if_ambiguous(const struct job_param *param)
{
	const char *rest = param->value + strspn(param->value, "0123456789,._");
	double number;

	if (isdigit((unsigned char)*param->value) && parse_quantity(param->value, &number) < 0 &&
	    (streq(rest, "m") || (!*rest && strpbrk(param->value, ",_"))))
		cli_warn("--param %s=%s counts as a name; write a number as 1500, 1.5 or 1.5M",
		         param->name, param->value);
}

static int add_param(const char *command, struct job_options *options)
{
	struct job_param param = { 0 };
	const char *value = job_param_split(command, optarg, &param);

	if (!value ||
	    set_text(command, "the value of --param", param.value, sizeof(param.value), value))
		return EXIT_USAGE;
	FOREACH(other, options->params, options->n_params)
		if (streq(other->name, param.name))
			return cli_usage(command, "--param %s is given twice", param.name);
	if (options->n_params == JOB_PARAMS_MAX)
		return cli_usage(command, "a job has at most %d parameters", JOB_PARAMS_MAX);
	warn_if_ambiguous(&param);
	options->params[options->n_params++] = param;
	return 0;
}

static int parse(const char *command, int result, char **argv, struct job_options *options)
{
	switch (result) {
	case JOB_OPTION_BUDGET:
		if (parse_percent(optarg, &options->budget) < 0 ||
		    options->budget < JOB_BUDGET_MIN || options->budget > JOB_BUDGET_MAX)
			return cli_usage(command,
			                 "--budget takes %g%% to %g%%, as in 0.5%%, not '%s'",
			                 100 * JOB_BUDGET_MIN, 100 * JOB_BUDGET_MAX, optarg);
		return 0;
	case JOB_OPTION_MARKER:
		return set_text(command, "--marker", options->marker, sizeof(options->marker),
		                optarg);
	case JOB_OPTION_NO_MARKERS:
		options->no_markers = true;
		return 0;
	case JOB_OPTION_APPLY:
		return set_actions(command, options);
	case JOB_OPTION_PARAM:
		return add_param(command, options);
	case JOB_OPTION_TOTAL:
		if (parse_count(optarg, &options->total) < 0 || options->total == 0)
			return cli_usage(command, "--total takes a number of steps, not '%s'",
			                 optarg);
		return 0;
	case JOB_OPTION_EVENTS:
		return set_text(command, "--events", options->events, sizeof(options->events),
		                optarg);
	case JOB_OPTION_CODE:
		return set_source(command, "--code", options->code_source,
		                  sizeof(options->code_source), "branch, cycles, clock");
	case JOB_OPTION_MEMORY:
		return set_source(command, "--memory", options->memory_source,
		                  sizeof(options->memory_source), "pebs, ibs, decode, none");
	case JOB_OPTION_NO_BPF:
		options->no_bpf = true;
		return 0;
	default:
		return cli_bad_option(command, result, argv);
	}
}

int job_option_parse(const char *command, int result, char **argv, struct job_options *options)
{
	int status = parse(command, result, argv, options);

	if (status == 0 && options->no_markers && *options->marker)
		return cli_usage(command, "--marker and --no-markers exclude each other");
	return status;
}
