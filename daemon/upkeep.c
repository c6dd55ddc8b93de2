/* SPDX-License-Identifier: MIT */
#include "upkeep.h"
#include "compat/systemd.h"
#include "log.h"
#include "util/clock.h"
#include <errno.h>

/* For users with jobs, and for all. */
#define TRIM_EVERY_NS (10 * NS_PER_S)
#define TRIM_ALL_EVERY_NS (3600 * NS_PER_S)

static int arm(sd_event_source *timer, uint64_t delay_ns)
{
	sd_event_source_set_time(timer, (clock_ns(CLOCK_MONOTONIC) + delay_ns) / NS_PER_US);
	return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void attach_found(void *context, pid_t pid, const struct identity *owner)
{
	struct attachment attachment = { .owner = *owner, .pid = pid };
	struct error error;
	struct job *job;
	int r = manager_attach(context, &attachment, &job, &error);

	if (r < 0 && r != -EEXIST && r != -ESRCH)
		log_line(LOG_NOTICE, "a rule names process %d, but: %s", pid, error.message);
}

static int on_scan(sd_event_source *source, uint64_t usec, void *context)
{
	struct upkeep *upkeep = context;
	struct manager *manager = upkeep->manager;

	if (!rules_exist(&manager->config) || manager->stopping)
		return 0;
	rules_scan(&upkeep->rules, &manager->config, &manager->self, attach_found, manager);
	return arm(source, RULES_EVERY_S * NS_PER_S);
}

static void stop_logs(struct manager *manager, uid_t account)
{
	struct job *job;

	TAILQ_FOREACH(job, &manager->jobs, link)
		if (job_account(job) == account && job->keeper && keeper_stop_log(job->keeper))
			log_line(
				LOG_WARNING,
				"the log of job %s ends here, and the job goes on: the running jobs of uid %u fill their history_size",
				job_id(job), account);
}

static int on_trim(sd_event_source *source, uint64_t usec, void *context)
{
	struct upkeep *upkeep = context;
	struct manager *manager = upkeep->manager;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	const struct job *job;

	if (!upkeep->all_trimmed_ns || now_ns >= upkeep->all_trimmed_ns + TRIM_ALL_EVERY_NS) {
		history_trim(&manager->history, HISTORY_EVERYONE);
		upkeep->all_trimmed_ns = now_ns;
	}
	MAP_FOREACH(bool, writer, &manager->writers)
		if (history_trim(&manager->history, (uid_t)map_key(writer)))
			stop_logs(manager, (uid_t)map_key(writer));

	map_clear(&manager->writers);
	TAILQ_FOREACH(job, &manager->jobs, link)
		if (job->keeper)
			map_ensure(&manager->writers, job_account(job));
	upkeep->resting = manager->writers.count == 0;
	return arm(source, upkeep->resting ? TRIM_ALL_EVERY_NS : TRIM_EVERY_NS);
}

int upkeep_init(struct upkeep *upkeep, struct manager *manager)
{
	int r = sd_event_add_time(manager->event, &upkeep->scan, CLOCK_MONOTONIC, 0, 0, on_scan,
	                          upkeep);

	upkeep->manager = manager;
	if (r >= 0 && manager->history.fd >= 0)
		r = sd_event_add_time(manager->event, &upkeep->trim, CLOCK_MONOTONIC, 0, 0, on_trim,
		                      upkeep);
	return r;
}

void upkeep_done(struct upkeep *upkeep)
{
	compat_source_drop(upkeep->scan);
	compat_source_drop(upkeep->trim);
	rules_done(&upkeep->rules);
}

void upkeep_restart(struct upkeep *upkeep)
{
	rules_reconsider(&upkeep->rules);
	upkeep->all_trimmed_ns = 0;
	arm(upkeep->scan, 0);
	if (upkeep->trim)
		arm(upkeep->trim, 0);
}

void upkeep_settle(struct upkeep *upkeep)
{
	if (upkeep->resting && upkeep->manager->writers.count > 0) {
		upkeep->resting = false;
		arm(upkeep->trim, TRIM_EVERY_NS);
	}
}
