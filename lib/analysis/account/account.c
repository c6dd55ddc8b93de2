/* SPDX-License-Identifier: MIT */
#include "analysis/account/account.h"
#include "analysis/account/ledger.h"
#include "util/clock.h"
#include "util/map.h"
#include <math.h>

/* A series this long holds 4 s in full at 1 kHz, and takes 224 KiB. */
#define DETAILED_POINTS 4096
#define DETAILED_THREADS 4 /* the first few, and besides them every thread that leads a loop */
#define BRIEF_POINTS 32

#define THREADS_MAX 16384
#define ENDED_THREADS_MAX 1024
#define THREADS_SHOWN 32
#define FAIR_SHARE 0.1 /* of the busiest thread's work */

/* The kernel counts throttling when it ends, and we read that later still. */
#define THROTTLE_LATE_NS (200 * NS_PER_MS)

/* A count that no step has had room for within this time was that of other threads or processes. */
#define THROTTLE_KEPT_NS (500 * NS_PER_MS)

#define HOLDS_KEPT 8
#define LUMPS_MIN 16

/* A thread is still switched in and out after its exit was told. */
#define EXITING_NS NS_PER_S

enum {
	CPU,
	MINOR_FAULTS,
	MAJOR_FAULTS,
	READ_BYTES,
	WRITE_BYTES,
	THROTTLED
};

struct hold {
	uint64_t earliest_ns; /* it began after this, was seen at the next and was over by the last
	                       */
	uint64_t seen_ns;
	uint64_t end_ns;
};

struct account {
	enum accounting accounting;
	struct map ledgers; /* by tid */
	size_t n_ended;
	struct series process;
	uint64_t span_end_ns; /* of the latest span asked for, and how far its counts reached */
	uint64_t counted_ns;
	uint64_t throttled_ns;         /* how much of the cgroups' count the spans have used up */
	struct hold holds[HOLDS_KEPT]; /* the latest first */
	enum activity hold;
	uint64_t resident_bytes;
	uint64_t huge_bytes;
	double steal;
	uint64_t sampled_ns;
	uint64_t lump_ns; /* the CPU time between a thread's samples */
	uint64_t now_ns;
	struct event_thread shown[THREADS_SHOWN];
	struct record_affinity affinity;
};

struct account *account_new(enum accounting accounting)
{
	struct account *account = calloc(1, sizeof(*account));

	if (!account)
		return NULL;
	account->accounting = accounting;
	account->steal = NAN;
	account->ledgers = MAP_OF(struct ledger);
	return account;
}

void account_free(struct account *account)
{
	if (!account)
		return;
	MAP_FOREACH(struct ledger, ledger, &account->ledgers)
		ledger_done(ledger);
	map_done(&account->ledgers);
	series_done(&account->process);
	free(account);
}

/* NULL where there is no room, and for a thread that is on its way out. */
static struct ledger *ledger_of(struct account *account, pid_t tid)
{
	struct ledger *ledger = map_find(&account->ledgers, tid);

	if (ledger && ledger->exit_ns == 0)
		return ledger;
	if (ledger && account->now_ns < ledger->exit_ns + EXITING_NS)
		return NULL;
	if (ledger)
		account->n_ended--; /* the id has been given to a new thread */
	else if (account->ledgers.count < THREADS_MAX)
		ledger = map_ensure(&account->ledgers, tid);
	if (ledger) {
		bool early = account->ledgers.count - account->n_ended <= DETAILED_THREADS;

		*ledger = (struct ledger){ .limit = early ? DETAILED_POINTS : BRIEF_POINTS };
	}
	return ledger;
}

void account_sample(struct account *account, const struct sample *sample)
{
	struct ledger *ledger = sample->weight_ns > 0 ? ledger_of(account, sample->tid) : NULL;

	account->now_ns = MAX(account->now_ns, sample->time_ns);
	account->sampled_ns += sample->weight_ns;
	if (!ledger)
		return;
	account->lump_ns = sample->weight_ns;
	ledger_sample(ledger, sample);
}

static void take_usage(struct account *account, const struct record *record)
{
	const struct record_usage *usage = &record->usage;
	struct ledger *ledger = usage->has_thread ? ledger_of(account, record->tid) : NULL;
	struct point point = { record->time_ns,
		               { usage->cpu_ns, usage->minor_faults, usage->major_faults,
		                 usage->read_bytes, usage->write_bytes, usage->throttled_ns } };

	if (ledger)
		ledger_totals(ledger, record->time_ns, usage);
	if (!usage->has_process)
		return;
	series_add(&account->process, &point, DETAILED_POINTS);
	if (usage->resident_bytes == 0)
		return;
	account->resident_bytes = usage->resident_bytes;
	account->huge_bytes = usage->huge_bytes;
	account->steal = usage->steal;
}

static void take_hold(struct account *account, const struct record *record)
{
	struct hold *holds = account->holds;

	if (record->hold.activity && !account->hold) {
		memmove(holds + 1, holds, (HOLDS_KEPT - 1) * sizeof(*holds));
		*holds = (struct hold){ record->hold.earliest_ns, record->time_ns, UINT64_MAX };
	}
	if (!record->hold.activity && account->hold)
		holds->end_ns = record->time_ns;
	account->hold = record->hold.activity;
}

enum activity account_hold(const struct account *account)
{
	return account->hold;
}

/* A team of threads often ends just before its process, and belongs in its summary. */
static void take_exit(struct account *account, const struct record *record)
{
	struct ledger *ledger = map_find(&account->ledgers, record->tid);
	struct event_thread summary;

	if (!ledger || ledger->exit_ns > 0 || record->tid == record->pid)
		return;
	ledger->exit_ns = record->time_ns;
	ledger_done(ledger);
	summary = ledger_summary(ledger, record->time_ns);
	if (account->n_ended < ENDED_THREADS_MAX &&
	    summary.work_ns + summary.spin_ns >= account->sampled_ns / ENDED_THREADS_MAX)
		account->n_ended++;
	else
		map_remove(&account->ledgers, record->tid);
}

/* A gap names the thread whose ring overflowed, or none where the ring is the whole job's. */
static void take_gap(struct account *account, const struct record *record)
{
	if (record->gap.reason != GAP_LOST)
		return;
	MAP_FOREACH(struct ledger, ledger, &account->ledgers)
		if (record->tid == 0 || map_key(ledger) == (uint64_t)record->tid)
			ledger_gap(ledger);
}

void account_record(struct account *account, const struct record *record)
{
	struct ledger *ledger;

	switch (record->type) {
	case RECORD_WAIT:
		ledger = ledger_of(account, record->tid);
		if (ledger)
			ledger_wait(ledger, record->time_ns, &record->wait);
		break;
	case RECORD_USAGE:
		take_usage(account, record);
		break;
	case RECORD_HOLD:
		take_hold(account, record);
		break;
	case RECORD_AFFINITY:
		ledger = ledger_of(account, record->tid);
		if (ledger)
			ledger->affinity = record->affinity;
		break;
	case RECORD_EXIT:
		take_exit(account, record);
		break;
	case RECORD_GAP:
		take_gap(account, record);
		break;
	default:
		return;
	}
	account->now_ns = MAX(account->now_ns, record->time_ns);
}

/*
 * A span usually ends after the latest totals. What they do not show yet is counted in the span
 * that follows on from it, so that a fault or a byte is late rather than lost.
 */
static struct point counts_between(struct account *account, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t from_ns = start_ns == account->span_end_ns ? account->counted_ns : start_ns;

	account->span_end_ns = end_ns;
	account->counted_ns = MAX(from_ns, MIN(end_ns, series_last(&account->process).at_ns));
	return series_between(&account->process, from_ns, end_ns);
}

/*
 * The CPU time of all threads but the leader. Each adds its time to the process's total in lumps,
 * so their rate is taken from the last known span that is as long, and holds many lumps.
 */
static uint64_t cpu_of_others(const struct account *account, const struct ledger *leader,
                              uint64_t start_ns, uint64_t end_ns)
{
	uint64_t until_ns = MIN(end_ns, series_last(&account->process).at_ns);
	uint64_t window_ns = MAX(end_ns - start_ns, LUMPS_MIN * account->lump_ns);
	struct point all =
		series_between(&account->process, less_by(until_ns, window_ns), until_ns);
	struct event_usage own = { 0 };

	if (all.at_ns == 0 || !ledger_span(leader, until_ns - all.at_ns, until_ns, &own))
		return 0;
	return (uint64_t)((double)less_by(all.values[CPU], own.user_ns + own.system_ns) /
	                  (double)all.at_ns * (double)(end_ns - start_ns));
}

/*
 * The cgroups' count is a sum over all cores, and comes late. It is given to the spans in which the
 * leading thread was without a core, each taking what it has room for.
 */
static uint64_t throttled_between(struct account *account, uint64_t start_ns, uint64_t end_ns,
                                  uint64_t off_core_ns)
{
	const struct series *process = &account->process;
	uint64_t used_ns =
		series_at(process, less_by(start_ns, THROTTLE_KEPT_NS)).values[THROTTLED];
	uint64_t known_ns = series_at(process, end_ns + THROTTLE_LATE_NS).values[THROTTLED], ns;

	if (start_ns >= account->span_end_ns)
		used_ns = MAX(used_ns, account->throttled_ns);
	ns = MIN(less_by(known_ns, used_ns), off_core_ns);
	account->throttled_ns = used_ns + ns;
	return ns;
}

/* A hold's ends are known only roughly, but it lies wholly within the step in which it was seen. */
static uint64_t held_between(const struct account *account, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t ns = 0;

	FOREACH(hold, account->holds, HOLDS_KEPT)
		if (hold->seen_ns > start_ns && hold->seen_ns <= end_ns)
			ns += less_by(MIN(hold->end_ns, end_ns), MAX(hold->earliest_ns, start_ns));
	return ns;
}

bool account_span(struct account *account, pid_t leader, uint64_t start_ns, uint64_t end_ns,
                  struct event_usage *ret)
{
	struct ledger *ledger = map_find(&account->ledgers, leader);
	struct event_usage usage = { .accounting = account->accounting };
	struct point process;

	if (!ledger || end_ns <= start_ns)
		return false;
	ledger->limit = DETAILED_POINTS;
	if (!ledger_span(ledger, start_ns, end_ns, &usage))
		return false;

	usage.stopped_ns = MIN(held_between(account, start_ns, end_ns), usage.blocked_ns);
	usage.throttled_ns = throttled_between(
		account, start_ns, end_ns, usage.runqueue_ns + usage.blocked_ns - usage.stopped_ns);
	process = counts_between(account, start_ns, end_ns);
	usage.cpu_ns =
		usage.user_ns + usage.system_ns + cpu_of_others(account, ledger, start_ns, end_ns);
	usage.minor_faults = process.values[MINOR_FAULTS];
	usage.major_faults = process.values[MAJOR_FAULTS];
	usage.read_bytes = process.values[READ_BYTES];
	usage.write_bytes = process.values[WRITE_BYTES];
	*ret = usage;
	return true;
}

/* Keeps `shown` in order of time on a core, the most first. */
static void show(struct account *account, size_t *n_shown, const struct event_thread *thread)
{
	struct event_thread *shown = account->shown;
	size_t place = *n_shown;

	while (place > 0 && shown[place - 1].work_ns + shown[place - 1].spin_ns <
	                            thread->work_ns + thread->spin_ns)
		place--;
	if (place == THREADS_SHOWN)
		return;
	*n_shown = MIN(*n_shown + 1, THREADS_SHOWN);
	memmove(shown + place + 1, shown + place, (*n_shown - place - 1) * sizeof(*shown));
	shown[place] = *thread;
}

/* The threads that do a fair share of the work, and their cores if each one's are known. */
static void describe_team(struct account *account, uint64_t most_work_ns,
                          struct event_status *status)
{
	static const struct record_affinity unknown;
	bool known = true;

	account->affinity = unknown;
	status->thread_count = 0;
	MAP_FOREACH(struct ledger, ledger, &account->ledgers) {
		uint64_t work_ns = ledger_summary(ledger, account->now_ns).work_ns;

		if (work_ns == 0 || work_ns < FAIR_SHARE * most_work_ns)
			continue;
		status->thread_count++;
		known &= memcmp(&ledger->affinity, &unknown, sizeof(unknown)) != 0;
		for (size_t i = 0; i < CPU_MASK_WORDS; i++)
			account->affinity.words[i] |= ledger->affinity.words[i];
	}

	status->cpu_mask = account->affinity.words;
	status->n_cpu_mask = known ? CPU_MASK_WORDS : 0;
	while (status->n_cpu_mask > 0 && !status->cpu_mask[status->n_cpu_mask - 1])
		status->n_cpu_mask--;
}

void account_status(struct account *account, struct event_status *status)
{
	const struct series *process = &account->process;
	uint64_t most_work_ns = 0;

	status->cpu_ns = process->count > 1 ? series_between(process, 0, UINT64_MAX).values[CPU]
	                                    : account->sampled_ns;
	status->resident_bytes = account->resident_bytes;
	status->huge_bytes = account->huge_bytes;
	status->steal = account->steal;
	status->threads = account->shown;
	status->n_threads = 0;
	MAP_FOREACH(struct ledger, ledger, &account->ledgers) {
		struct event_thread thread = ledger_summary(ledger, account->now_ns);

		thread.tid = map_key(ledger);
		most_work_ns = MAX(most_work_ns, thread.work_ns);
		if (thread.work_ns + thread.spin_ns > 0)
			show(account, &status->n_threads, &thread);
	}
	describe_team(account, most_work_ns, status);
}
