/* SPDX-License-Identifier: MIT */
#include "analysis/phase/label.h"
#include "util/text.h"
#include <stdio.h>

/* Two names and a prefix fit in a label, or three shorter ones. */
#define NAME_WIDTH 56
#define THIRD_WIDTH 36

/* A second function is named if it has a third of the first one's samples. */
#define SECOND_FACTOR 3

/* "libtorch_cpu" from "/usr/lib/libtorch_cpu.so.1.13". */
static struct label library_label(const struct function *function)
{
	const char *name = basename(function->library);
	const char *extension = strstr(name, ".cpython-") ?: strstr(name, ".so");
	struct label label;

	snprintf(label.text, sizeof(label.text), "%.*s",
	         extension && extension > name ? (int)(extension - name) : NAME_WIDTH, name);
	return label;
}

struct label function_label(const struct function *function)
{
	const char *offset = strrchr(function->name, '+');
	struct label label;

	if (function->interpreted && function->library && streq(function->name, "<module>"))
		text_copy(label.text, sizeof(label.text), basename(function->library));
	else if (function->named || !function->library || !offset)
		text_copy(label.text, sizeof(label.text), function->name);
	else
		snprintf(label.text, sizeof(label.text), "%.*s%.*s", NAME_WIDTH,
		         library_label(function).text, NAME_WIDTH, offset);
	return label;
}

/* Two addresses in a stripped file tell a person no more than the file's name. */
static struct label brief_label(const struct function *function)
{
	return function->named || !function->library ? function_label(function)
	                                             : library_label(function);
}

/* The samples whose path has that home, and goes through that function unless it is NULL. */
static uint64_t samples_under(const struct profile *profile, const struct function *home,
                              const struct function *function)
{
	uint64_t samples = 0;

	FOREACH(entry, profile->calls, PROFILE_FUNCTIONS) {
		const struct call *call =
			entry->call && entry->call->home == home ? entry->call : NULL;

		while (call && function && call->function != function)
			call = call->caller;
		samples += call ? entry->samples : 0;
	}
	return samples;
}

static const struct function *find_home(const struct profile *profile)
{
	const struct function *home = NULL;

	FOREACH(entry, profile->calls, PROFILE_FUNCTIONS)
		if (entry->call && samples_under(profile, entry->call->home, NULL) >
		                           samples_under(profile, home, NULL))
			home = entry->call->home;
	return home;
}

static uint64_t telling_samples(const struct profile *profile, const struct function *home,
                                const struct call *call)
{
	if (call->home != home || call->function == home || call->first->generic ||
	    call->function->system)
		return 0;
	return samples_under(profile, home, call->function);
}

static uint64_t most_telling_samples(const struct profile *profile, const struct function *home)
{
	uint64_t most = 0;

	FOREACH(entry, profile->calls, PROFILE_FUNCTIONS)
		for (const struct call *call = entry->call; call; call = call->caller)
			most = MAX(most, telling_samples(profile, home, call));
	return most;
}

struct branch {
	const struct function *function;
	uint64_t samples;
};

/* Of the outermost telling functions that hold fewer samples than the trunk, the heaviest. */
static struct branch find_branch(const struct profile *profile, const struct function *home,
                                 uint64_t trunk, const struct function *except)
{
	struct branch heaviest = { 0 };

	FOREACH(entry, profile->calls, PROFILE_FUNCTIONS) {
		struct branch branch = { 0 };

		for (const struct call *call = entry->call; call; call = call->caller) {
			uint64_t samples = telling_samples(profile, home, call);

			if (except && call->function == except) {
				branch.samples = 0;
				break;
			}
			if (samples > 0 && samples < trunk)
				branch = (struct branch){ call->function, samples };
		}
		if (branch.samples > heaviest.samples)
			heaviest = branch;
	}
	return heaviest;
}

/* Where the calls fork, as in an engine that runs one operator after another, both ways are named.
 */
static bool label_by_fork(const struct profile *profile, const struct function *home,
                          struct label *ret)
{
	uint64_t most = most_telling_samples(profile, home), trunk = most - most / 4;
	struct branch first = find_branch(profile, home, trunk, NULL);
	struct branch second = find_branch(profile, home, trunk, first.function);

	if (second.samples < 2 || SECOND_FACTOR * second.samples < first.samples ||
	    2 * (first.samples + second.samples) <= samples_under(profile, home, NULL))
		return false;
	snprintf(ret->text, sizeof(ret->text), "%.*s > %.*s, %.*s", THIRD_WIDTH,
	         function_label(home).text, THIRD_WIDTH, first.function->name, THIRD_WIDTH,
	         second.function->name);
	return true;
}

/*
 * The deepest native function that says something, and holds half as many samples as any other. A
 * stack that was cut short shows only the generic end of its path, so the whole is no measure.
 */
static const struct function *find_operation(const struct profile *profile,
                                             const struct function *home)
{
	const struct function *deepest = NULL;
	uint64_t most = most_telling_samples(profile, home), heaviest = 0;

	FOREACH(entry, profile->calls, PROFILE_FUNCTIONS)
		for (const struct call *call = entry->call; call && entry->samples > heaviest;
		     call = call->caller)
			if (2 * telling_samples(profile, home, call) > most) {
				heaviest = entry->samples;
				deepest = call->function;
			}
	return SECOND_FACTOR * most >= samples_under(profile, home, NULL) ? deepest : NULL;
}

/* For Python, and for code that has no name or is the system's. Empty where the calls say no more.
 */
static struct label label_by_calls(const struct profile *profile, const struct function *home,
                                   const struct function *hottest)
{
	const struct function *operation;
	struct label label = { "" };

	if (!home && hottest->named && (!hottest->system || hottest->role))
		return label;
	if (home && label_by_fork(profile, home, &label))
		return label;

	operation = find_operation(profile, home);
	if (home && !operation && hottest->named && !function_is_of_cpython(hottest))
		operation = hottest;
	if (home && operation)
		snprintf(label.text, sizeof(label.text), "%.*s > %.*s", NAME_WIDTH,
		         function_label(home).text, NAME_WIDTH, operation->name);
	else if (home)
		label = function_label(home);
	else if (operation)
		snprintf(label.text, sizeof(label.text), "%.*s > %.*s", NAME_WIDTH, operation->name,
		         NAME_WIDTH, brief_label(hottest).text);
	return label;
}

struct label profile_label(const struct profile *profile, const struct function *home,
                           uint64_t offset)
{
	struct profile_entry hot[PROFILE_FUNCTIONS];
	size_t n = profile_rank(profile, hot);
	const char *mode = 2 * profile->kernel > profile->samples ? "kernel: " : "";
	struct label label = { "unknown" }, first, second;

	if (n == 0)
		return label;
	first = label_by_calls(profile, home ?: find_home(profile), hot[0].function);
	if (*first.text) {
		snprintf(label.text, sizeof(label.text), "%s%.*s", mode, 2 * NAME_WIDTH + 3,
		         first.text);
		return label;
	}
	first = function_label(hot[0].function);
	if (streq(first.text, "kernel"))
		mode = "";

	if (n > 1 && hot[0].samples < SECOND_FACTOR * hot[1].samples) {
		first = brief_label(hot[0].function);
		second = brief_label(hot[1].function);
		if (!streq(first.text, second.text)) {
			snprintf(label.text, sizeof(label.text), "%s%.*s, %.*s", mode, NAME_WIDTH,
			         first.text, NAME_WIDTH, second.text);
			return label;
		}
	} else if (offset && hot[0].function->named) {
		snprintf(label.text, sizeof(label.text), "%s%.*s+%#jx", mode, NAME_WIDTH,
		         first.text, (uintmax_t)offset);
		return label;
	}
	snprintf(label.text, sizeof(label.text), "%s%.*s", mode, 2 * NAME_WIDTH, first.text);
	return label;
}
