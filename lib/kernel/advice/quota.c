/* SPDX-License-Identifier: MIT */
#include "kernel/advice/quota.h"
#include "util/clock.h"
#include <pthread.h>
#include <stdatomic.h>

struct quota {
	struct quota *parent;
	uint64_t rate;
	unsigned processes_max;
	atomic_uint references;
	atomic_uint processes;

	pthread_mutex_t lock; /* a job's is taken before its user's */
	uint64_t repaid_ns;   /* when all that was taken will have been earned again */
};

static struct quota *quota_new(struct quota *parent, uint64_t rate, unsigned processes_max)
{
	struct quota *quota = malloc(sizeof(*quota));

	if (!quota)
		return NULL;

	*quota =
		(struct quota){ parent, rate, processes_max, 1, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (parent)
		parent->references++;
	return quota;
}

struct quota *quota_new_user(void)
{
	return quota_new(NULL, QUOTA_USER_RATE, QUOTA_USER_PROCESSES);
}

struct quota *quota_new_job(struct quota *user)
{
	return quota_new(user, QUOTA_JOB_RATE, QUOTA_JOB_PROCESSES);
}

void quota_unref(struct quota *quota)
{
	if (!quota || --quota->references > 0)
		return;

	quota_unref(quota->parent);
	free(quota);
}

bool quota_enter(struct quota *quota)
{
	if (++quota->processes > quota->processes_max ||
	    (quota->parent && !quota_enter(quota->parent))) {
		quota->processes--;
		return false;
	}
	quota->references++;
	return true;
}

void quota_leave(struct quota *quota)
{
	if (!quota)
		return;

	quota_leave(quota->parent);
	quota->processes--;
	quota_unref(quota);
}

bool quota_take(struct quota *quota, uint64_t bytes, uint64_t now_ns)
{
	uint64_t repaid_ns;
	bool granted;

	if (bytes > QUOTA_BURST_S * quota->rate)
		return false;

	pthread_mutex_lock(&quota->lock);
	repaid_ns = MAX(quota->repaid_ns, now_ns) + bytes * NS_PER_S / quota->rate;
	granted = repaid_ns - now_ns <= QUOTA_BURST_S * NS_PER_S &&
	          (!quota->parent || quota_take(quota->parent, bytes, now_ns));
	if (granted)
		quota->repaid_ns = repaid_ns;
	pthread_mutex_unlock(&quota->lock);
	return granted;
}
