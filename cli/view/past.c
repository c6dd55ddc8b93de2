/* SPDX-License-Identifier: MIT */
#include "view/past.h"
#include "client/client.h"
#include "event/tree.h"
#include "insight/digest.h"
#include "log/folder.h"
#include "util/array.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <math.h>

#define ID_PREFIX_MIN 8
#define ID_LENGTH 32

/* A job that ran on for longer after its last known end was cut short in something unknown. */
#define WHOLE_SHARE_MIN 0.9

struct digests {
	json_t **items;
	size_t n;
	size_t capacity;
};

static void digests_done(struct digests *digests)
{
	FOREACH(item, digests->items, digests->n)
		json_decref(*item);
	free(digests->items);
}

static int digests_add(struct digests *digests, json_t *digest)
{
	if (ARRAY_RESERVE(digests->items, digests->capacity, digests->n + 1) < 0)
		return -ENOMEM;
	digests->items[digests->n++] = json_incref(digest);
	return 0;
}

const char *past_text(json_t *job, const char *key)
{
	return json_string_value(json_object_get(job, key));
}

double past_number(json_t *job, const char *key)
{
	json_t *value = json_object_get(job, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

static double number_or_0(json_t *job, const char *key)
{
	return fmax(past_number(job, key), 0);
}

static int add_stored(const struct cli *cli, struct digests *digests, struct error *absence)
{
	CLEANUP(client_freep) struct client *client = NULL;
	json_auto_t *reply = NULL;
	json_t *digest;
	size_t i;

	*absence->message = '\0';
	if (client_connect(cli->socket, &client, absence) < 0 ||
	    client_call(client, "History", json_object(), &reply, absence) < 0)
		return 0;
	if (!json_is_true(json_object_get(reply, "kept")))
		error_format(
			absence, 0,
			"this daemon keeps no history; it needs --state-dir, and history = yes in phased.conf");
	json_array_foreach(json_object_get(reply, "jobs"), i, digest)
		if (digests_add(digests, digest) < 0)
			return -ENOMEM;
	return 0;
}

static int add_folders(struct digests *digests)
{
	CLEANUP(globfree) glob_t found = { 0 };

	glob(LOG_FOLDER_PREFIX "[0-9]*/*" DIGEST_SUFFIX, 0, NULL, &found);
	FOREACH(path, found.gl_pathv, found.gl_pathc) {
		json_auto_t *digest = NULL;
		char text[DIGEST_SIZE + 1];
		ssize_t size = file_read_text(AT_FDCWD, *path, text, sizeof(text));

		if (size > 0 && tree_read(text, size, 1, &digest, NULL) == 0 &&
		    past_text(digest, "job_id") &&
		    json_object_set_new(digest, "folder",
		                        json_stringn(*path, strcspn(*path, "/"))) == 0 &&
		    digests_add(digests, digest) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int compare_by(json_t *const *a, json_t *const *b, const char *key)
{
	return COMPARE(number_or_0(*a, key), number_or_0(*b, key));
}

static int compare_starts(const void *a, const void *b)
{
	return compare_by(a, b, "realtime_ns");
}

static int compare_slurm_jobs(const void *a, const void *b)
{
	return compare_by(a, b, "slurm_job") ?: compare_starts(a, b);
}

static bool is_batch(json_t *task)
{
	return streq(past_text(task, "slurm_step"), "batch");
}

/* The one longest in its loop, or else the longest. */
static double weight_of(json_t *task)
{
	return number_or_0(task, "iterations") * number_or_0(task, "period_ns") +
	       1e-6 * number_or_0(task, "elapsed_ns");
}

static void set_whole(json_t *job, const char *key, double value)
{
	json_object_set_new(job, key,
	                    value < 0x1p63 ? json_integer((json_int_t)value) : json_null());
}

/* When the first task of its step began. They are in that order. */
static double step_start_ns(json_t *const *tasks, json_t *task)
{
	while (!streq(past_text(*tasks, "slurm_step"), past_text(task, "slurm_step")))
		tasks++;
	return number_or_0(*tasks, "realtime_ns");
}

/* A script's steps run within it, and it needs until the end of one that was cut short. */
static void add_up_times(json_t *job, json_t *const *tasks, size_t n, json_t *batch)
{
	double start_ns = number_or_0(*tasks, "realtime_ns"), elapsed_ns = 0, whole_ns = 0;

	FOREACH(task, tasks, n) {
		if (!batch || is_batch(*task))
			elapsed_ns = fmax(elapsed_ns, number_or_0(*task, "realtime_ns") - start_ns +
			                                      number_or_0(*task, "elapsed_ns"));
		whole_ns = fmax(whole_ns, step_start_ns(tasks, *task) - start_ns +
		                                  past_number(*task, "whole_ns"));
	}
	set_whole(job, "realtime_ns", start_ns);
	set_whole(job, "elapsed_ns", elapsed_ns);
	set_whole(job, "whole_ns",
	          whole_ns >= WHOLE_SHARE_MIN * elapsed_ns ? fmax(whole_ns, elapsed_ns) : NAN);
}

static json_t *merge(json_t *const *tasks, size_t n)
{
	static const char *const of_batch[] = { "end", "exit_code", "signal", "script" };
	json_t *lead = *tasks, *batch = NULL, *job, *parts = json_array();
	double bytes = 0;

	FOREACH(task, tasks, n) {
		lead = weight_of(*task) > weight_of(lead) ? *task : lead;
		batch = is_batch(*task) ? *task : batch;
	}
	job = json_copy(lead);
	FOREACH(task, tasks, n) {
		if (past_text(*task, "folder"))
			json_object_set(job, "folder", json_object_get(*task, "folder"));
		else
			json_array_append(parts, json_object_get(*task, "job_id"));
		if (json_is_true(json_object_get(*task, "running")))
			json_object_set_new(job, "running", json_true());
		bytes += number_or_0(*task, "bytes");
	}
	FOREACH(key, of_batch, ELEMENTSOF(of_batch))
		json_object_set(job, *key, json_object_get(batch ?: lead, *key));
	FOREACH(task, tasks, n)
		if (past_text(*task, "finding") &&
		    (is_batch(*task) || !past_text(job, "finding"))) {
			json_object_set(job, "finding", json_object_get(*task, "finding"));
			json_object_set(job, "verdict", json_object_get(*task, "verdict"));
		}
	if (n > 1)
		add_up_times(job, tasks, n, batch);
	set_whole(job, "bytes", bytes > 0 ? bytes : NAN);
	json_object_set_new(job, "parts", parts);
	return job;
}

json_t *past_list(const struct cli *cli, struct error *absence)
{
	CLEANUP(digests_done) struct digests tasks = { 0 }, jobs = { 0 };
	json_auto_t *list = json_array();

	if (add_stored(cli, &tasks, absence) < 0 || add_folders(&tasks) < 0)
		return NULL;
	if (tasks.n == 0)
		return TAKE_PTR(list);

	qsort(tasks.items, tasks.n, sizeof(json_t *), compare_slurm_jobs);
	for (size_t first = 0, end = 1; first < tasks.n; first = end++) {
		json_auto_t *job = NULL;

		while (end < tasks.n && past_number(tasks.items[end], "slurm_job") ==
		                                past_number(tasks.items[first], "slurm_job"))
			end++;
		job = merge(tasks.items + first, end - first);
		if (!job || digests_add(&jobs, job) < 0)
			return NULL;
	}
	qsort(jobs.items, jobs.n, sizeof(json_t *), compare_starts);
	FOREACH(job, jobs.items, jobs.n)
		if (json_array_append(list, *job) < 0)
			return NULL;
	return TAKE_PTR(list);
}

static bool is_number(const char *word)
{
	return *word && !word[strspn(word, "0123456789")];
}

bool past_is_name(const char *word)
{
	size_t length = strspn(word, "0123456789abcdef");

	return streq(word, "last") || is_number(word) ||
	       (!word[length] && length >= ID_PREFIX_MIN && length <= ID_LENGTH);
}

static bool begins(const char *id, const char *name)
{
	return id && strlen(name) >= ID_PREFIX_MIN && strncmp(id, name, strlen(name)) == 0;
}

static bool is_named(json_t *job, const char *name)
{
	json_t *part;
	size_t i;

	json_array_foreach(json_object_get(job, "parts"), i, part)
		if (begins(json_string_value(part), name))
			return true;
	return begins(past_text(job, "job_id"), name) ||
	       (is_number(name) && strtod(name, NULL) == past_number(job, "slurm_job"));
}

int past_find(json_t *list, const char *name, json_t **ret)
{
	json_t *job, *found = NULL;
	size_t i;

	json_array_foreach(list, i, job) {
		if (streq(name, "last") ? i + 1 < json_array_size(list) : !is_named(job, name))
			continue;
		if (found)
			return -ENOTUNIQ;
		found = job;
	}
	*ret = found;
	return found ? 0 : -ENOENT;
}
