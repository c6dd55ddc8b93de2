/* SPDX-License-Identifier: MIT */
#include "insight/digest.h"
#include "event/tree.h"
#include "insight/forecast/outlook.h"
#include "insight/study.h"
#include "util/clock.h"
#include "util/text.h"
#include <errno.h>
#include <unistd.h>

#define FORMAT 1
#define STEPS_KEPT 2048

#define AGE_PART 8
#define EVERY_MIN_NS (2 * NS_PER_S)
#define EVERY_MAX_NS (120 * NS_PER_S)

#define TEXT_SIZE 256

void digest_init(struct digest *digest, int fd)
{
	*digest = (struct digest){
		.fd = fd, .run = { .max_steps = STEPS_KEPT, .thins = true, .prunes = true }
	};
}

void digest_done(struct digest *digest)
{
	run_done(&digest->run);
}

static void set_text(json_t *object, const char *key, const char *text)
{
	char copy[TEXT_SIZE];

	text_copy(copy, sizeof(copy), text);
	json_object_set_new(object, key, text ? json_string(text_printable(copy)) : json_null());
}

/* NaN, and whatever else is not above `none`, is null. */
static void set_whole(json_t *object, const char *key, double value, double none)
{
	json_object_set_new(object, key,
	                    value > none && value < 0x1p63 ? json_integer((json_int_t)value)
	                                                   : json_null());
}

static void describe_job(json_t *object, const struct run_job *job)
{
	const struct event_ending *ending = job->end ? job->end->ending : NULL;
	const struct event_slurm *slurm = job->start->slurm ?: &(struct event_slurm){ 0 };

	set_whole(object, "format", FORMAT, 0);
	set_text(object, "job_id", job->id);
	set_whole(object, "pid", (double)job->pid, 0);
	set_text(object, "host", job->start->host);
	set_text(object, "command", job->command);
	set_whole(object, "realtime_ns", (double)job->start->realtime_ns, 0);
	set_whole(object, "elapsed_ns", (double)(job->last_ns - job->first_ns), -1);
	set_text(object, "end", job->end ? job->end->reason : NULL);
	set_whole(object, "exit_code", ending ? (double)ending->exit_code : -1, -1);
	set_whole(object, "signal", ending ? (double)ending->signal : 0, 0);
	set_whole(object, "slurm_job", (double)slurm->job, 0);
	set_text(object, "slurm_step", slurm->step);
	set_text(object, "script", streq(slurm->step, "batch") ? slurm->name : NULL);
}

/* How long it took from start to finish, or at most would have taken. */
static double whole_ns(const struct study *study)
{
	const struct run_job *job = study->process->job;
	const struct event_ending *ending = job->end ? job->end->ending : NULL;
	const struct progress *progress = &study->eta.progress;
	double elapsed_ns = (double)(job->last_ns - job->first_ns);
	bool finished =
		job->end && streq(job->end->reason, "exit") && (!ending || ending->exit_code == 0);
	struct eta eta;

	if (finished && (job->start->slurm || !study->process->existing))
		return elapsed_ns;
	if (finished && progress->counted)
		return fmax(elapsed_ns, progress->done.value * study->slow.baseline.pace.mean.ns);
	if (!progress->total || progress->attached_late ||
	    eta_of_process(study->process, &(struct eta_request){ .loop = study->loop }, &eta,
	                   NULL) < 0)
		return NAN;
	return eta.pause_unseen ? NAN : eta.whole_ns;
}

/* One task cannot tell whether it lags. */
static const char *words_health(const struct study *study)
{
	if (!study->loop)
		return "No loop was found";
	return study->process->ranks > study->ranks.n_members
	               ? "No known trouble in this rank alone"
	               : "No known trouble";
}

static void describe_study(json_t *object, const struct study *study, const struct finding *overall)
{
	const struct run_process *process = study->process;
	const struct progress *progress = &study->eta.progress;
	const struct finding *finding = overall ?: study->n_findings > 0 ? study->findings : NULL;
	double strayed =
		study->loop ? outlook_strayed(study->loop->steps, study->loop->n_steps) : NAN;

	set_text(object, "program", process ? process->command : NULL);
	set_whole(object, "ranks", process ? (double)process->ranks : 0, 0);
	set_whole(object, "iterations", (double)study->iterations, -1);
	set_whole(object, "period_ns", study->loop ? study->slow.baseline.pace.median_ns : 0, 0);
	set_whole(object, "done", progress->counted ? progress->done.value : 0, 0);
	set_whole(object, "total", (double)progress->total, 0);
	set_whole(object, "whole_ns", process ? whole_ns(study) : 0, 0);
	json_object_set_new(object, "strayed",
	                    isfinite(strayed) ? json_real(strayed) : json_null());
	set_text(object, "finding", finding ? finding->name : NULL);
	set_text(object, "verdict", finding ? finding->title : words_health(study));
}

int digest_write(struct digest *digest)
{
	struct run *run = &digest->run;
	CLEANUP(study_done) struct study study = { 0 };
	json_auto_t *object = json_object();
	const struct run_process *lead;
	char text[DIGEST_SIZE];
	ssize_t n;

	if (run->n_jobs == 0)
		return 0;
	if (run_settle(run) < 0)
		return -ENOMEM;
	lead = run_lead(run);
	if (lead && study_init(&study, run, lead, run_process_main_loop(lead)) < 0)
		return -ENOMEM;

	describe_job(object, run->jobs[run->n_jobs - 1]);
	describe_study(object, &study, digest->overall);
	memset(text, ' ', sizeof(text));
	text[sizeof(text) - 1] = '\n';
	if (json_dumpb(object, text, sizeof(text) - 1, JSON_COMPACT) - 1 >= sizeof(text) - 1)
		return -ENOMEM;
	n = pwrite(digest->fd, text, sizeof(text), 0);
	return n < 0 ? -errno : n == sizeof(text) ? 0 : -ENOSPC;
}

int digest_add(struct digest *digest, const struct event *event)
{
	const struct run_job *job;

	if (run_add(&digest->run, event) < 0)
		return -ENOMEM;

	job = digest->run.latest_job;
	if (!job || (event->type != EVENT_START && event->type != EVENT_END &&
	             event->time_ns < digest->due_ns))
		return 0;
	digest->due_ns = event->time_ns + CLAMP((job->last_ns - job->first_ns) / AGE_PART,
	                                        EVERY_MIN_NS, EVERY_MAX_NS);
	return digest_write(digest);
}
