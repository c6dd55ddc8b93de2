/* SPDX-License-Identifier: MIT */
#include "service/snapshot.h"
#include "event/tree.h"
#include "event/write.h"
#include "view/document.h"
#include "view/load.h"
#include <errno.h>
#include <math.h>
#include <pwd.h>

void snapshot_done(struct snapshot *snapshot)
{
	json_decref(snapshot->listing);
	run_done(&snapshot->run);
}

static json_t *snapshot_find(const struct snapshot *snapshot, const struct run_job *job)
{
	json_t *listed;
	size_t i;

	json_array_foreach(json_object_get(snapshot->listing, "jobs"), i, listed)
		if (streq(json_string_value(json_object_get(listed, "job_id")), job->id))
			return listed;
	return NULL;
}

int snapshot_take(struct snapshot *snapshot, const struct cli *cli, pid_t pid)
{
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	CLEANUP(client_freep) struct client *client = NULL;
	struct run *run = &snapshot->run;
	struct error error;
	struct event event;
	int r;

	if (view_watch(cli, &(struct watch_request){ .pid = pid, .backlog = true }, &client) != 0)
		return EXIT_FAILURE;
	while ((r = view_next_event(client, -1, &parser, &event, &error)) > 0 || r == -EAGAIN)
		if (r > 0 && run_add(run, &event) < 0)
			return cli_fail("out of memory");
	if (r < 0 || client_call(client, "List", json_object(), &snapshot->listing, &error) < 0)
		return cli_fail("%s", error.message);

	/* Those that ended between the two calls. */
	for (size_t i = run->n_jobs; i-- > 0;)
		if (!snapshot_find(snapshot, run->jobs[i]))
			run_remove_job(run, run->jobs[i]);
	return run_settle(run) < 0 ? cli_fail("out of memory") : EXIT_SUCCESS;
}

int snapshot_study(const struct snapshot *snapshot, const struct run_process *process,
                   struct study *study)
{
	const struct run_loop *loop = process ? run_process_current_loop(process) : NULL;

	*study = (struct study){ 0 };
	return process ? study_init(study, &snapshot->run, process,
	                            loop && !loop->lost ? loop : NULL)
	               : 0;
}

struct phrase snapshot_user(const struct snapshot *snapshot, const struct run_job *job)
{
	uid_t uid = (uid_t)json_integer_value(json_object_get(snapshot_find(snapshot, job), "uid"));
	const struct passwd *user = getpwuid(uid);

	return user ? phrase_format("%s", user->pw_name) : phrase_format("%u", uid);
}

const char *activity_words(const struct event_status *status)
{
	if (!status)
		return activity_names[ACTIVITY_SEARCHING];
	return status->activity == ACTIVITY_NO_LOOP ? "no loop" : activity_names[status->activity];
}

/* The keys that are an event's own, as docs/events.md gives them. */
static json_t *event_keys(const struct event *event)
{
	CLEANUP(buffer_done) struct buffer line = { 0 };
	json_t *json;

	if (event_write(event, &line) < 0 ||
	    tree_read(line.data, line.size, SCAN_DEPTH_MAX, &json, NULL) < 0)
		return NULL;
	for (const struct field *field = event_common_fields; field->key; field++)
		json_object_del(json, field->key);
	return json;
}

/* The status's phases in the study's order, and then those that no step has. */
static size_t order_profile(const struct study *study, struct event_phase_profile *ret)
{
	const struct event_status *status = study->process->status;
	size_t n = 0;

	FOREACH(weight, study->phases, study->n_phases)
		if (weight->phase->profile)
			ret[n++] = *weight->phase->profile;
	FOREACH(profile, status->profile, status->n_profile) {
		size_t i = 0;

		while (i < n && ret[i].phase != profile->phase)
			i++;
		if (i == n)
			ret[n++] = *profile;
	}
	return n;
}

static json_t *add_progress(json_t *keys, const struct study *study)
{
	document_merge(&keys, document_progress(&study->eta));
	return keys;
}

static json_t *status_keys(const struct snapshot *snapshot, const struct run_process *process)
{
	CLEANUP(freep) struct event_phase_profile *profile = NULL;
	CLEANUP(study_done) struct study study = { 0 };
	struct event event = {
		.type = EVENT_STATUS,
		.status = { .activity = ACTIVITY_SEARCHING,
		            .rate_hz = NAN,
		            .overhead = NAN,
		            .recent_overhead = NAN },
	};

	if (!process || !process->status)
		return add_progress(event_keys(&event), &study);

	event.status = *process->status;
	event.status.profile = profile = calloc(event.status.n_profile + 1, sizeof(*profile));
	if (!profile || snapshot_study(snapshot, process, &study) < 0)
		return NULL;
	event.status.n_profile = order_profile(&study, profile);
	if (study.loop) {
		event.status.iterations = study.iterations;
		event.status.period_ns = llround(study.slow.baseline.pace.median_ns);
	}
	return add_progress(event_keys(&event), &study);
}

static json_t *describe_processes(const struct snapshot *snapshot, const struct run_job *job)
{
	json_t *processes = json_array();

	FOREACH(slot, job->processes, job->n_processes) {
		const struct run_process *process = *slot;
		json_t *json;

		if (process->ended)
			continue;
		json = json_pack("{s:I, s:I, s:s, s:o?, s:b}", "pid", (json_int_t)process->pid,
		                 "ppid", (json_int_t)process->ppid, "name", process->name, "rank",
		                 process->rank < 0 ? NULL : json_integer(process->rank), "stalled",
		                 run_process_open_alert(process, EVENT_STALL) != NULL);
		json_object_update_new(json, status_keys(snapshot, process));
		json_array_append_new(processes, json);
	}
	return processes;
}

static json_t *describe_job(const struct snapshot *snapshot, const struct run_job *job,
                            bool detailed)
{
	static const char *const brief[] = { "activity", "iterations", "period_ns", "overhead" };
	struct event start = { .type = EVENT_START, .start = *job->start };
	json_auto_t *start_keys = NULL, *lead_keys = status_keys(snapshot, run_job_current(job));
	json_t *json = json_copy(snapshot_find(snapshot, job));

	start.start.sources = job->sources;
	start_keys = event_keys(&start);
	json_object_set(json, "command", json_object_get(start_keys, "command"));
	FOREACH(key, brief, ELEMENTSOF(brief))
		json_object_set(json, *key, json_object_get(lead_keys, *key));
	if (detailed) {
		json_object_update_missing(json, start_keys);
		json_object_set_new(json, "processes", describe_processes(snapshot, job));
	}
	return json;
}

int snapshot_print_json(const struct snapshot *snapshot, bool detailed)
{
	json_t *jobs = json_array();

	FOREACH(job, snapshot->run.jobs, snapshot->run.n_jobs)
		json_array_append_new(jobs, describe_job(snapshot, *job, detailed));
	return cli_print_json(json_pack("{s:o}", "jobs", jobs));
}
