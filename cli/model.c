/* SPDX-License-Identifier: MIT */
#include "forecast/network.h"
#include "forecast/scaling.h"
#include "job/options.h"
#include "machine/file.h"
#include "output.h"
#include "util/format.h"
#include "view/load.h"
#include <stdio.h>

/* Without --predict, the dominant phase is named for so many times the largest values. */
#define OUTLOOK_FACTOR 4

/* Less is within the noise of a run. */
#define FOREIGN_SHARE_NOTED 0.05

struct request {
	struct job_param predict[VARIABLES_MAX]; /* only the names are set */
	const char *predict_values[VARIABLES_MAX];
	size_t n_predict;
	const char *use[VARIABLES_MAX];
	size_t n_use;
	const char *extrap;
	const char *measured_on;
	bool next;
	bool mixed;
	const char *machine;
	struct network_request network;
};

static int help(void)
{
	puts("Usage: phasectl model [OPTIONS] LOG...\n\n"
	     "Model the step time, phase by phase, from runs that were labelled with --param.\n"
	     "Ranks and threads need no label. At least four different settings are needed.\n\n"
	     "Options:\n"
	     "  --predict NAME=VALUE  predict the step time there, with a 90% interval; once for\n"
	     "                        each parameter that varies\n"
	     "  --next                name the run that would narrow that interval most\n"
	     "  --machine FILE        price the step on the machine that 'calibrate' wrote it on\n"
	     "  --measured-on FILE    the same of the machine of the runs, if that is not this one\n"
	     "  --use NAME,...        model only these parameters or counters (resident_bytes,\n"
	     "                        faults, ipc, cache_mpki, branch_mpki)\n"
	     "  --mixed               accept logs of different programs, loops or machines\n"
	     "  --extrap FILE         also write the measurements as Extra-P's JSON Lines; with -,\n"
	     "                        write only them, to standard output\n"
	     "  --network FILE        in place of logs: predict an ONNX network's latency\n"
	     "  --latency TIME        propose the channel counts at which the network meets it\n"
	     "  --shape NAME=VALUE    set a dynamic dimension (batch=8) or input (x=1x3x64x64)\n"
	     "  --json                output for programs\n"
	     "  -h, --help            print this");
	return EXIT_SUCCESS;
}

static int load(const struct cli *cli, char **arguments, struct run *run, struct survey *survey)
{
	struct error error;

	for (; *arguments; arguments++) {
		size_t before = run->n_jobs;

		if (view_load(cli, *arguments, run) != EXIT_SUCCESS)
			return EXIT_FAILURE;

		FOREACH(job, run->jobs + before, run->n_jobs - before) {
			const struct run_process *process = run_job_lead(*job);

			if (!process || !run_process_main_loop(process))
				return view_fail_no_loop(process, *arguments);
			if (survey_add(survey, process, *arguments, &error) < 0)
				return cli_fail("%s", error.message);
		}
	}
	return EXIT_SUCCESS;
}

static void warn_of_neighbours(const struct survey *survey)
{
	const struct survey_row *worst = survey->rows;

	FOREACH(row, survey->rows, survey->n_rows)
		if (row->foreign > worst->foreign)
			worst = row;
	if (worst->foreign >= FOREIGN_SHARE_NOTED)
		cli_warn(
			"%s lost %s of its step to other jobs; the model leaves such waits for a core out",
			worst->origin, format_percent(worst->foreign).text);
}

static int want(const struct survey *survey, const char *name, bool wanted[VARIABLES_MAX])
{
	CLEANUP(buffer_done) struct buffer known = { 0 };
	int index = survey_find(survey, name);

	if (index >= 0) {
		wanted[index] = true;
		return EXIT_SUCCESS;
	}
	FOREACH(variable, survey->variables, survey->n_variables) {
		buffer_append_text(&known, known.size > 0 ? ", " : "");
		buffer_append_text(&known, variable->name);
	}
	return cli_fail(
		"no log has the parameter %s (they have %.*s); 'phasectl run --param %s=VALUE' sets it",
		name, (int)known.size, known.data, name);
}

static int make_design(const struct request *request, const struct survey *survey,
                       struct design *design)
{
	bool wanted[VARIABLES_MAX] = { 0 };
	struct error error;

	if (!request->mixed && survey_check_alike(survey, &error) < 0)
		return cli_fail("%s; --mixed models them all the same", error.message);
	FOREACH(name, request->use, request->n_use)
		if (want(survey, *name, wanted) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	FOREACH(param, request->predict, request->n_predict)
		if (want(survey, param->name, wanted) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	if (design_init(design, survey, wanted, request->n_use > 0, &error) < 0)
		return cli_fail("%s", error.message);
	return EXIT_SUCCESS;
}

static int place_prediction(const struct request *request, const struct design *design,
                            struct value *at)
{
	const struct survey *survey = design->survey;

	for (size_t k = 0; k < request->n_predict; k++) {
		size_t variable = survey_find(survey, request->predict[k].name), i = 0;
		struct value value = value_from_text(request->predict_values[k]);

		while (i < design->n_variables && design->variables[i] != variable)
			i++;
		if (i < design->n_variables)
			at[i] = value;
		else if (!value_equal(value, survey->rows->values[variable]))
			return cli_fail(
				"%s is the same in every run, so the logs cannot say what it changes",
				request->predict[k].name);
	}
	for (size_t i = 0; i < design->n_variables; i++)
		if (!at[i].text)
			return cli_fail(
				"the parameter %s also varies: add --predict %s=VALUE, or leave it out with --use",
				design_variable(design, i)->name, design_variable(design, i)->name);
	return EXIT_SUCCESS;
}

static void place_outlook(const struct design *design, struct value *at)
{
	double low, high;

	for (size_t i = 0; i < design->n_variables; i++) {
		design_range(design, i, &low, &high);
		at[i] = design_variable(design, i)->categorical
		                ? design_value(design, 0, i)
		                : (struct value){ NULL, OUTLOOK_FACTOR * high };
	}
}

/* Without a machine for the runs, the times are modelled alone. */
static int price(const struct request *request, struct model *model, struct machine *base,
                 struct machine *other)
{
	const struct survey_row *row = model->design->survey->rows;
	const char *cpu = row->process->job->start->cpu;
	bool asked = request->machine || request->measured_on;
	struct error error;

	if ((request->machine && machine_read(request->machine, other) != EXIT_SUCCESS) ||
	    (request->measured_on && machine_read(request->measured_on, base) != EXIT_SUCCESS))
		return EXIT_FAILURE;
	if (asked && !model_has_counts(model))
		return cli_fail(
			"only a model with formulas can be priced, and this is a regression: %s",
			model->reason);
	if (!asked && (!model_has_counts(model) || model->laws.n_loops == 0))
		return EXIT_SUCCESS;

	if (!request->measured_on && machine_for_cpu(cpu, base) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (base->n_sweeps == 0 && request->machine && streq(other->cpu, cpu))
		*base = *other;
	if (base->n_sweeps == 0 && asked)
		return machine_fail_foreign(row->origin, cpu);
	if (base->n_sweeps == 0)
		model->reason = model->reason ?: "the counts have no prices without --measured-on";
	else if (model_price(model, base, request->machine ? other : NULL, &error) < 0)
		return cli_fail("%s", error.message);
	return EXIT_SUCCESS;
}

/* A prediction that is refused is when the next run matters most. */
static int predict(const struct request *request, struct scaling *scaling, struct next_run *next)
{
	struct error error;

	scaling->predicted =
		model_predict(scaling->model, scaling->at, &scaling->prediction, &error) == 0;
	if (!scaling->predicted)
		cli_warn("%s", error.message);
	if (!request->next)
		return scaling->predicted ? EXIT_SUCCESS : EXIT_FAILURE;

	scaling->next = next;
	if (next_run_find(scaling->model, scaling->at, next, &error) < 0)
		return cli_fail("%s", error.message);
	return EXIT_SUCCESS;
}

static int report(const struct cli *cli, const struct request *request, const struct design *design)
{
	CLEANUP(model_done) struct model model = { 0 };
	struct value at[VARIABLES_MAX] = { 0 };
	struct scaling scaling = { .model = &model, .at = at };
	struct machine base = { 0 }, other;
	struct next_run next;
	struct error error;

	if (model_fit(&model, design, &error) < 0)
		return cli_fail("%s", error.message);
	warn_of_neighbours(design->survey);

	if (request->n_predict == 0)
		place_outlook(design, at);
	else if (place_prediction(request, design, at) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (price(request, &model, &base, &other) != EXIT_SUCCESS ||
	    (request->n_predict > 0 && predict(request, &scaling, &next) != EXIT_SUCCESS))
		return EXIT_FAILURE;
	return cli->json ? scaling_print_json(&scaling) : scaling_print_text(&scaling);
}

static int run_model(const struct cli *cli, const struct request *request, char **arguments)
{
	CLEANUP(run_done) struct run run = { 0 };
	CLEANUP(survey_done) struct survey survey = { 0 };
	CLEANUP(design_done) struct design design = { 0 };
	int status = load(cli, arguments, &run, &survey) ?: make_design(request, &survey, &design);

	if (status == EXIT_SUCCESS && request->extrap)
		status = scaling_export(&design, request->extrap);
	if (status != EXIT_SUCCESS || streq(request->extrap, "-"))
		return status;
	return report(cli, request, &design);
}

/* Also takes "n=1,000,ranks=8". */
static int add_predictions(struct request *request, char *text)
{
	while (text) {
		struct job_param *param = &request->predict[request->n_predict];
		char *item = TAKE_PTR(text), *first = strchr(item, '=');
		char *second = first ? strchr(first + 1, '=') : NULL;
		char *comma = second ? memrchr(first, ',', second - first) : NULL;

		if (comma) {
			*comma = '\0';
			text = comma + 1;
		}
		if (request->n_predict == VARIABLES_MAX)
			return cli_usage("model", "--predict takes at most %d parameters",
			                 VARIABLES_MAX);
		request->predict_values[request->n_predict] = job_param_split("model", item, param);
		if (!request->predict_values[request->n_predict])
			return EXIT_USAGE;
		FOREACH(other, request->predict, request->n_predict)
			if (streq(other->name, param->name))
				return cli_usage("model", "--predict %s is given twice",
				                 param->name);
		request->n_predict++;
	}
	return EXIT_SUCCESS;
}

static int add_uses(struct request *request, char *text)
{
	for (char *state, *name = strtok_r(text, ", ", &state); name;
	     name = strtok_r(NULL, ", ", &state)) {
		if (request->n_use == VARIABLES_MAX)
			return cli_usage("model", "--use takes at most %d names", VARIABLES_MAX);
		request->use[request->n_use++] = name;
	}
	return EXIT_SUCCESS;
}

int command_model(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "predict", required_argument, NULL, 'p' },
		{ "next", no_argument, NULL, 'n' },
		{ "machine", required_argument, NULL, 'M' },
		{ "measured-on", required_argument, NULL, 'b' },
		{ "use", required_argument, NULL, 'u' },
		{ "mixed", no_argument, NULL, 'm' },
		{ "extrap", required_argument, NULL, 'x' },
		{ "network", required_argument, NULL, NETWORK_OPTION_FILE },
		{ "latency", required_argument, NULL, NETWORK_OPTION_LATENCY },
		{ "shape", required_argument, NULL, NETWORK_OPTION_SHAPE },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { 0 };
	struct cli own = *cli;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (c) {
		case 'p':
			if (add_predictions(&request, optarg) != EXIT_SUCCESS)
				return EXIT_USAGE;
			break;
		case 'n':
			request.next = true;
			break;
		case 'M':
			request.machine = optarg;
			break;
		case 'b':
			request.measured_on = optarg;
			break;
		case 'u':
			if (add_uses(&request, optarg) != EXIT_SUCCESS)
				return EXIT_USAGE;
			break;
		case 'm':
			request.mixed = true;
			break;
		case 'x':
			request.extrap = optarg;
			break;
		case NETWORK_OPTION_FILE ... NETWORK_OPTION_SHAPE:
			if (network_option_parse(c, optarg, &request.network) != 0)
				return EXIT_USAGE;
			break;
		case 'j':
			own.json = true;
			break;
		case 'h':
			return help();
		default:
			return cli_bad_option("model", c, argv);
		}
	}
	if (network_requested(&request.network))
		return network_model(&own, &request.network, request.machine,
		                     optind < argc || request.n_predict > 0 || request.n_use > 0 ||
		                             request.extrap || request.mixed || request.next ||
		                             request.measured_on);
	if (optind == argc)
		return cli_usage("model", "the logs of several runs are needed");
	if (request.next && request.n_predict == 0)
		return cli_usage("model",
		                 "--next needs --predict NAME=VALUE, to know which interval");
	return output_check("model", request.extrap, CONTENT_OTHER)
	               ?: run_model(&own, &request, argv + optind);
}
