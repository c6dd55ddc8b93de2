/* SPDX-License-Identifier: MIT */
#include "forecast/like.h"
#include "view/document.h"
#include "view/past.h"
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>

/* A job that Slurm kills is lost, and one run in twenty passes the upper bound. */
#define SLURM_MARGIN 1.1

/* Older runs had other code and input. */
#define RUNS_MAX 5

#define WORDS_MAX 128

struct words {
	char text[512];
	const char *items[WORDS_MAX];
	size_t n;
};

struct formatted slurm_time(double ns)
{
	uint64_t minutes = (uint64_t)CLAMP(ceil(SLURM_MARGIN * ns / 60e9), 1, 1e12);
	unsigned hour = minutes / 60 % 24, minute = minutes % 60;
	struct formatted result;

	if (minutes < 24 * 60)
		snprintf(result.text, sizeof(result.text), "%02u:%02u:00", hour, minute);
	else
		snprintf(result.text, sizeof(result.text), "%" PRIu64 "-%02u:%02u:00",
		         minutes / 60 / 24, hour, minute);
	return result;
}

static void split(const char *command, struct words *words)
{
	char *rest;

	snprintf(words->text, sizeof(words->text), "%s", command ?: "");
	words->n = 0;
	for (char *word = strtok_r(words->text, " \t\n", &rest); word && words->n < WORDS_MAX;
	     word = strtok_r(NULL, " \t\n", &rest))
		words->items[words->n++] = word;
}

/* Programs are the same by their names, and arguments only as they are. */
static bool ends_with(const struct words *whole, const struct words *tail)
{
	const char *const *at = whole->items + less_by(whole->n, tail->n);

	if (tail->n == 0 || tail->n > whole->n || !streq(basename(*at), basename(tail->items[0])))
		return false;
	for (size_t i = 1; i < tail->n; i++)
		if (!streq(at[i], tail->items[i]))
			return false;
	return true;
}

static bool is_launcher(const char *program)
{
	return fnmatch("@(sbatch|salloc|srun|mpirun*|mpiexec*|torchrun|env|time|taskset|numactl)",
	               basename(program), FNM_EXTMATCH) == 0;
}

/* A job's command lacks its launcher, and has the interpreter of a script in front. */
static bool is_like(json_t *job, const struct words *wanted)
{
	static const char *const keys[] = { "command", "program", "script" };
	struct words own;

	if (wanted->n == 0)
		return false;
	FOREACH(key, keys, ELEMENTSOF(keys)) {
		split(past_text(job, *key), &own);
		if (ends_with(wanted, &own) && (own.n == wanted->n || is_launcher(*wanted->items)))
			return true;
		if (own.n == wanted->n + 1 && strchr(own.items[1], '/') && ends_with(&own, wanted))
			return true;
	}
	return false;
}

static void print_run(json_t *job)
{
	double whole_ns = past_number(job, "whole_ns"), ranks = past_number(job, "ranks");
	bool forecast = whole_ns > past_number(job, "elapsed_ns");

	printf("  %s  %s%s%s%s\n", format_date(past_number(job, "realtime_ns")).text,
	       forecast ? "at most " : "", format_duration(whole_ns).text,
	       ranks > 1 ? phrase_format(" on %.0f ranks", ranks).text : "",
	       forecast ? phrase_format(", forecast from %s of it",
	                                format_duration(past_number(job, "elapsed_ns")).text)
	                          .text
	                : "");
}

int like_propose(const struct cli *cli, const char *command)
{
	struct error absence;
	json_auto_t *list = past_list(cli, &absence), *runs = json_array();
	size_t n_alike = 0, i;
	struct words wanted;
	double most_ns = 0;
	json_t *job;

	if (!list || !runs)
		return cli_fail("out of memory");

	split(command, &wanted);
	for (i = json_array_size(list); i-- > 0 && json_array_size(runs) < RUNS_MAX;) {
		job = json_array_get(list, i);
		if (!is_like(job, &wanted))
			continue;
		n_alike++;
		if (past_number(job, "whole_ns") > 0 && json_array_append(runs, job) == 0)
			most_ns = fmax(most_ns, past_number(job, "whole_ns"));
	}
	if (n_alike == 0)
		return cli_fail("no past job ran '%s': %s", command,
		                *absence.message ? absence.message
		                                 : "'phasectl history' lists them");
	if (most_ns == 0)
		return cli_fail(
			"no past run of '%s' was seen whole, or has a count that tells how long it needed",
			command);

	if (cli->json)
		return cli_print_json(json_pack("{ss so sO}", "slurm_time",
		                                slurm_time(most_ns).text, "whole_ns",
		                                document_whole(most_ns), "jobs", runs));
	printf("--time=%s, from the longest of:\n", slurm_time(most_ns).text);
	json_array_foreach(runs, i, job)
		print_run(job);
	return EXIT_SUCCESS;
}
