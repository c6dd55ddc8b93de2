/* SPDX-License-Identifier: MIT */
#include "farewell.h"
#include "event/tree.h"
#include "log/folder.h"
#include "log/reader.h"
#include "say.h"
#include "util/clock.h"
#include "util/fd.h"
#include "view/diagnosis.h"
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

/* It runs within the job's memory limit. */
#define STEPS_KEPT 4096

static bool load(const char *folder, uint64_t until_ns, struct run *run)
{
	CLEANUP(log_names_done) struct log_names names = { 0 };

	if (log_names_add_folder(&names, folder) < 0)
		return false;
	FOREACH(name, names.items, names.n) {
		CLEANUP(closep) int fd = open(*name, O_RDONLY | O_CLOEXEC);
		CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };
		struct event event;

		for (int r; (r = log_reader_next(&reader, &event, NULL)) > 0 || r == -EBADMSG;)
			if ((r > 0 && run_add(run, &event) < 0) ||
			    clock_ns(CLOCK_MONOTONIC) > until_ns)
				return false;
	}
	return run_settle(run) == 0;
}

static void say_study(const struct studies *studies)
{
	const struct study *study = studies->items;
	struct phrase command = phrase_fit(words_command(study->process->command).text, 40);
	struct verdict_lines verdict;

	if (study->loop)
		say("%s: %s%s%s%s", command.text, words_steps(study).text,
		    study->ranks.n_members > 1
		            ? phrase_format(" on %zu ranks", study->ranks.n_members).text
		            : "",
		    progress_is_known(&study->eta.progress) ? "; reached " : "",
		    progress_is_known(&study->eta.progress)
		            ? words_progress(&study->eta, false).text
		            : "");
	words_verdict(studies, &verdict);
	FOREACH(line, verdict.lines, verdict.n)
		say("%s", line->text);
}

/* For logs that take too long to read: what the first task of the longest step saw. */
static void say_digest(const char *path)
{
	CLEANUP(closedirp) DIR *folder = opendir(path);
	json_auto_t *longest = NULL;
	const char *program, *verdict;
	double most_ns = 0;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		json_auto_t *digest = NULL;
		char text[DIGEST_SIZE + 1];
		double steps, step_ns;
		ssize_t size =
			fnmatch("*" DIGEST_SUFFIX, entry->d_name, 0) == 0
				? file_read_text(dirfd(folder), entry->d_name, text, sizeof(text))
				: 0;

		if (size <= 0 || tree_read(text, size, 1, &digest, NULL) < 0 ||
		    json_unpack(digest, "{sF sF}", "iterations", &steps, "period_ns", &step_ns) <
		            0 ||
		    steps * step_ns <= most_ns)
			continue;
		most_ns = steps * step_ns;
		json_decref(longest);
		longest = TAKE_PTR(digest);
	}
	if (longest &&
	    json_unpack(longest, "{ss ss}", "program", &program, "verdict", &verdict) == 0)
		say("%s: %s steps of %s. In its first task: %s",
		    phrase_fit(words_command(program).text, 40).text,
		    format_count(json_number_value(json_object_get(longest, "iterations"))).text,
		    format_duration(json_number_value(json_object_get(longest, "period_ns"))).text,
		    verdict);
}

void farewell_say(const char *folder, uint64_t until_ns, struct digest *digest)
{
	CLEANUP(run_done) struct run run = { .max_steps = STEPS_KEPT, .thins = true };
	CLEANUP(studies_done) struct studies studies = { 0 };

	if (!load(folder, until_ns, &run) || studies_init(&studies, &run) < 0)
		say_digest(folder);
	else if (studies.n > 0)
		say_study(&studies);
	say("for more: phasectl report %s", folder);

	if (digest->fd >= 0 && studies.n > 0 && studies.items->n_findings > 0) {
		digest->overall = studies.items->findings;
		digest_write(digest);
		digest->overall = NULL;
	}
}
