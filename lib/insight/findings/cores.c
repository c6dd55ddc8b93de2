/* SPDX-License-Identifier: MIT */

/* Time that is lost for want of a core, or in waiting for the slowest. */

#include "insight/crowd.h"
#include "insight/findings/rules.h"

/* OpenMP's threads spin for a while before they sleep, so waits of any weight show this much. */
#define OPENMP_SHARE_MIN 0.01

/* The time without a core for which no quota accounts. */
static double runqueue_share(const struct study *study)
{
	const struct blend *mean = mean_step(study);

	return (mean->usage[USAGE_RUNQUEUE_NS] - mean->usage[USAGE_THROTTLED_NS]) / mean->ns;
}

/* Older logs give the kernel's sum over all cores. */
static double throttled_share(const struct study *study)
{
	const struct blend *mean = mean_step(study);
	double off_core_ns = mean->usage[USAGE_RUNQUEUE_NS] + mean->usage[USAGE_BLOCKED_NS];

	return MIN(mean->usage[USAGE_THROTTLED_NS], off_core_ns) / mean->ns;
}

/* A leading thread that sleeps while a pool works never waits for a core itself. */
static double crowded_share(const struct study *study)
{
	double share = runqueue_share(study);

	FOREACH(thread, study->threads.members, study->threads.n_members)
		share = fmax(share, thread->split.runqueue - fmax(throttled_share(study), 0));
	return share;
}

bool find_binding(const struct study *study, struct finding *finding)
{
	struct crowd crowd = crowd_of(study->process);
	uint64_t used = crowd_of_job(study->process).cpus, given = study->process->job->start->cpus;
	bool threads = crowd.processes <= crowd.cpus;

	finding->share = crowded_share(study);
	if (!crowd_is_too_large(crowd) || used >= given || !(finding->share >= SHARE_MIN))
		return false;

	finding->measured = true;
	SET(finding->title, "%s share a core while others are idle",
	    threads                     ? "Threads"
	    : study->process->rank >= 0 ? "Ranks"
	                                : "Processes");
	SET(finding->evidence,
	    "%ju busy threads are bound to %ju core%s, and none to %ju of the %ju that the job began with.",
	    (uintmax_t)crowd.threads, (uintmax_t)crowd.cpus, crowd.cpus == 1 ? "" : "s",
	    (uintmax_t)(given - used), (uintmax_t)given);
	SET(finding->setting, "%s",
	    threads ? "OMP_PLACES=cores OMP_PROC_BIND=spread"
	            : "mpirun --map-by core --bind-to core");
	finding->advice = "Take out any taskset or numactl within the job. Under Slurm, give srun "
			  "--cpu-bind=cores, and --cpus-per-task for the threads of each rank.";
	return true;
}

bool find_oversubscription(const struct study *study, struct finding *finding)
{
	struct crowd crowd = crowd_of(study->process);
	uintmax_t cpus = crowd.cpus;

	finding->share = crowded_share(study);
	if (!crowd_is_too_large(crowd) || !(finding->share >= SHARE_MIN))
		return false;

	finding->measured = true;
	SET(finding->title, "More %s than cores",
	    crowd.processes <= cpus     ? "threads"
	    : study->process->rank >= 0 ? "ranks"
	                                : "processes");
	SET(finding->evidence,
	    "%ju busy threads share %ju core%s, and one waits for a core %s of the time.",
	    (uintmax_t)crowd.threads, cpus, cpus == 1 ? "" : "s",
	    format_percent(finding->share).text);
	finding->advice = "Set this or the program's own thread count, or give the job more cores.";
	if (crowd.processes <= cpus) {
		SET(finding->setting, "OMP_NUM_THREADS=%ju", cpus / crowd.processes);
	} else if (study->process->rank >= 0) {
		SET(finding->setting, "OMP_NUM_THREADS=1 mpirun -n %ju", cpus);
	} else {
		SET(finding->setting, "taskset -c MORE_CORES COMMAND");
		finding->advice =
			"Give the job more cores, or let it start fewer processes at a time.";
	}
	return true;
}

/* A new quota is noticed a little late, and until then its waits look like a neighbour's doing. */
bool find_contention(const struct study *study, struct finding *finding)
{
	finding->share = runqueue_share(study);
	if (!(finding->share >= MAX(SHARE_MIN, throttled_share(study))) ||
	    crowd_is_too_large(crowd_of(study->process)) ||
	    (study->ranks.lagging && study->ranks.lagging->process == study->process))
		return false;

	finding->measured = true;
	SET(finding->title, "Other work competes for its core");
	SET(finding->evidence,
	    "Each step waits %s for a core on average, while it is ready to run.",
	    format_duration(finding->share * mean_step(study)->ns).text);
	SET(finding->setting, "taskset -c FREE_CORES COMMAND");
	finding->advice =
		"Move the job or its neighbour to other cores; under Slurm, use --exclusive.";
	return true;
}

bool find_throttling(const struct study *study, struct finding *finding)
{
	double step_ns = mean_step(study)->ns;

	finding->share = throttled_share(study);
	if (!(finding->share >= KERNEL_SHARE_MIN))
		return false;

	finding->measured = true;
	SET(finding->title, "Its cgroup's CPU limit throttles it");
	SET(finding->evidence, "The kernel holds the job back for %s of a step of %s.",
	    format_duration(finding->share * step_ns).text, format_duration(step_ns).text);
	SET(finding->setting, "CPUQuota=%ju00%%", (uintmax_t)crowd_of_job(study->process).threads);
	finding->advice =
		"Raise the limit of the unit or container (docker --cpus), or use fewer threads.";
	return true;
}

static void where_of_work(const struct run_process *process, struct where *ret)
{
	const struct run_loop *loop = run_process_main_loop(process);
	const struct event_calls *calls = loop ? loop->calls : NULL;
	double weights[RUN_CALLS_MAX] = { 0 };

	FOREACH(call, calls ? calls->calls : NULL, calls ? calls->n_calls : 0) {
		const int *phase = map_find(&process->phase_by_id, call->phase);
		const struct event_phase_profile *profile =
			phase ? process->phases[*phase].profile : NULL;

		if (!profile || profile->kind != PHASE_KIND_WAITING)
			weights[call - calls->calls] = (double)call->cpu_ns;
	}
	where_of_call(calls, calls_blame(calls, weights, NULL), ret);
}

static void describe_imbalance(const struct balance *balance, struct finding *finding)
{
	const struct member *lagging = balance->lagging;
	const char *host = lagging->tid ? NULL : lagging->process->job->start->host;
	char cause[96] = "";
	bool spread = false;

	if (balance_is_starved(balance))
		SET(cause, " It is without a core for %s of the time.",
		    format_percent(lagging->split.runqueue).text);
	where_of_work(lagging->process, &finding->where);
	finding->share = balance->others_wait - lagging->split.wait;
	FOREACH(member, balance->members, host ? balance->n_members : 0)
		spread |= !streq(member->process->job->start->host, host);
	SET(finding->title, "Imbalance: %.20s%s%.24s holds the others up",
	    member_name(lagging).text, spread ? " on " : "", spread ? host : "");
	SET(finding->evidence, "The others wait %s of the time, and %s%s%.64s only %s.%s",
	    format_percent(balance->others_wait).text, member_name(lagging).text,
	    host ? " on " : "", host ?: "", format_percent(lagging->split.wait).text, cause);
}

bool find_rank_imbalance(const struct study *study, struct finding *finding)
{
	const struct member *lagging = study->ranks.lagging;

	if (!lagging)
		return false;

	describe_imbalance(&study->ranks, finding);
	if (balance_is_starved(&study->ranks)) {
		SET(finding->setting, "taskset -a -p -c FREE_CORE %ju",
		    (uintmax_t)lagging->process->pid);
		finding->advice = "Give that rank a core of its own, or move what shares its core.";
	} else {
		SET(finding->setting, "phasectl explain --pid %ju LOG",
		    (uintmax_t)lagging->process->pid);
		finding->advice =
			"That rank has more work, or a slower core. See what it does, and "
			"give it a smaller part of the problem.";
	}
	return true;
}

/* Python wheels carry copies with names such as libgomp-a34b3233.so.1. */
static bool is_openmp(const char *library)
{
	static const char *const runtimes[] = { "libgomp", "libomp", "libiomp", "libnvomp" };

	FOREACH(name, runtimes, ELEMENTSOF(runtimes))
		if (library && strncmp(basename(library), *name, strlen(*name)) == 0)
			return true;
	return false;
}

/* Whether the threads wait in OpenMP. Where no profile says where they spin, spinning says so. */
static bool waits_in_openmp(const struct run_process *process)
{
	const struct event_status *status = process->status;
	double share = 0;

	FOREACH(thread, status->threads, status->n_profile == 0 ? status->n_threads : 0)
		share += thread->spin_ns > 0;
	FOREACH(phase, status->profile, status->n_profile)
		FOREACH(function, phase->functions, phase->n_functions)
			share += is_openmp(function->library) ? phase->share * function->share : 0;
	return share >= OPENMP_SHARE_MIN;
}

bool find_thread_imbalance(const struct study *study, struct finding *finding)
{
	if (!study->threads.lagging || crowd_is_too_large(crowd_of(study->process)))
		return false;

	describe_imbalance(&study->threads, finding);
	if (balance_is_starved(&study->threads)) {
		SET(finding->setting, "taskset -c FREE_CORES COMMAND");
		finding->advice = "Give the job cores that nothing else uses.";
	} else if (!waits_in_openmp(study->process)) {
		SET(finding->setting, "perf top -t %ju", (uintmax_t)study->threads.lagging->tid);
		finding->advice =
			"See what that thread does, and share its work out more evenly. If it "
			"is serial code, fewer threads will do the work as fast.";
	} else {
		SET(finding->setting, "OMP_SCHEDULE=dynamic");
		finding->advice =
			"This evens out OpenMP loops that have schedule(runtime). If the cause "
			"is serial code, fewer threads will do the work as fast.";
	}
	return true;
}
