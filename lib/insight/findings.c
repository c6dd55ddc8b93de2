/* SPDX-License-Identifier: MIT */
#include "insight/crowd.h"
#include "insight/study.h"
#include "util/format.h"
#include <math.h>
#include <stdio.h>

/* A finding about less of the time than this is not worth anyone's afternoon. */
#define SHARE_MIN 0.1
#define KERNEL_SHARE_MIN 0.05

/* Where faults come more rarely than this in the kernel's time, it is busy with something else. */
#define FAULT_NS_MAX 20000
#define SMALL_PAGE (4 * KIB)

/* Several times the reach of a second-level TLB with small pages, which is 4 to 12 MiB. */
#define HUGE_PAGE_BYTES_MIN (32 * MIB)

/* OpenMP's threads spin for a while before they sleep, so waits of any weight show this much. */
#define OPENMP_SHARE_MIN 0.01

#define SET(member, ...) snprintf(member, sizeof(member), __VA_ARGS__)

/* Its usage is zeros without a loop, and NaN without accounting: neither passes a threshold. */
static const struct blend *mean_step(const struct study *study)
{
	return &study->slow.baseline.pace.mean;
}

static double mapped_file_share(const struct run_process *process)
{
	double share = 0;

	FOREACH(region, process->regions, process->n_regions)
		if (region->about.backing == REGION_BACKING_FILE &&
		    region->about.motion > REGION_MOTION_ROTATING)
			share += region->about.share;
	return share;
}

/* A program that only grows, or walks through a file, faults too, but each page once. */
static bool find_allocator(const struct study *study, struct finding *finding)
{
	const struct event_status *status = study->process->status;
	const struct blend *mean = mean_step(study);
	double faults = mean->usage[USAGE_MINOR_FAULTS], kernel_ns = mean->usage[USAGE_SYSTEM_NS];
	double bytes = faults * SMALL_PAGE, limit;

	finding->share = kernel_ns / (kernel_ns + mean->usage[USAGE_USER_NS]);
	if (!(kernel_ns >= KERNEL_SHARE_MIN * mean->ns && faults * FAULT_NS_MAX >= kernel_ns &&
	      faults >= 16) ||
	    (status && bytes * mean->iterations < 2.0 * status->resident_bytes) ||
	    mapped_file_share(study->process) >= SHARE_MIN)
		return false;

	limit = exp2(CLAMP(ceil(log2(2 * bytes)), 30, 40));
	finding->measured = true;
	SET(finding->title, "Memory is freed and faulted back in each step");
	SET(finding->evidence, "%.0f page faults a step (%s), and %s of each step in the kernel.",
	    faults, format_bytes(bytes).text, format_duration(kernel_ns).text);
	SET(finding->setting, "MALLOC_MMAP_THRESHOLD_=%.0f MALLOC_TRIM_THRESHOLD_=%.0f", limit,
	    4 * limit);
	finding->advice = "Set these in the job's environment, so that glibc's malloc keeps freed "
			  "memory. The job may then hold more of it.";
	return true;
}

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

static bool find_oversubscription(const struct study *study, struct finding *finding)
{
	struct crowd crowd = crowd_of(study->process);
	uintmax_t cpus = crowd.cpus;

	/* A leading thread that sleeps while a pool works never waits for a core itself. */
	finding->share = runqueue_share(study);
	FOREACH(thread, study->threads.members, study->threads.n_members)
		finding->share = fmax(finding->share,
		                      thread->split.runqueue - fmax(throttled_share(study), 0));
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
static bool find_contention(const struct study *study, struct finding *finding)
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

static bool find_throttling(const struct study *study, struct finding *finding)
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

static void describe_imbalance(const struct balance *balance, struct finding *finding)
{
	const struct member *lagging = balance->lagging;
	const char *host = lagging->tid ? NULL : lagging->process->job->start->host;
	char cause[96] = "";

	if (balance_is_starved(balance))
		SET(cause, " It is without a core for %s of the time.",
		    format_percent(lagging->split.runqueue).text);
	finding->share = balance->others_wait - lagging->split.wait;
	SET(finding->title, "Imbalance: %s holds the others up", member_name(lagging).text);
	SET(finding->evidence, "The others wait %s of the time, and %s%s%.64s only %s.%s",
	    format_percent(balance->others_wait).text, member_name(lagging).text,
	    host ? " on " : "", host ?: "", format_percent(lagging->split.wait).text, cause);
}

static bool find_rank_imbalance(const struct study *study, struct finding *finding)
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

static bool find_thread_imbalance(const struct study *study, struct finding *finding)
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

/* Optimised libraries install a libblas.so too, in a folder or under a name of their own. */
static bool is_reference_blas(const char *library)
{
	static const char *const optimised[] = { "openblas", "atlas", "blis",
		                                 "mkl",      "armpl", "flexiblas" };

	if (!library || (strncmp(basename(library), "libblas.so", 10) != 0 &&
	                 strncmp(basename(library), "librefblas", 10) != 0))
		return false;
	FOREACH(name, optimised, ELEMENTSOF(optimised))
		if (strstr(library, *name))
			return false;
	return true;
}

static bool find_reference_blas(const struct study *study, struct finding *finding)
{
	const struct event_function *hottest = NULL;

	FOREACH(weight, study->phases, study->n_phases) {
		const struct event_phase_profile *profile = weight->phase->profile;

		FOREACH(function, profile ? profile->functions : NULL,
		        profile ? profile->n_functions : 0) {
			if (is_reference_blas(function->library)) {
				finding->share += weight->share * function->share;
				hottest = hottest ?: function;
			}
		}
	}
	if (!hottest || !(finding->share >= SHARE_MIN))
		return false;

	SET(finding->title, "It uses the reference BLAS");
	SET(finding->evidence, "%s of the samples are in %.160s, above all in %.80s.",
	    format_percent(finding->share).text, hottest->library, hottest->name ?: "unnamed code");
	SET(finding->setting, "apt install libopenblas0-pthread");
	finding->advice =
		"On Debian and Ubuntu that takes the place of libblas.so.3. Elsewhere, link "
		"against OpenBLAS, BLIS or MKL.";
	return true;
}

static bool find_scalar_multiply(const struct study *study, struct finding *finding)
{
	FOREACH(weight, study->phases, study->n_phases) {
		const struct event_phase_profile *profile = weight->phase->profile;

		if (!profile || !profile->multiply || profile->kind != PHASE_KIND_SCALAR ||
		    weight->share < SHARE_MIN ||
		    (profile->n_functions > 0 && is_reference_blas(profile->functions[0].library)))
			continue;

		finding->share = weight->share;
		SET(finding->title, "A matrix multiply runs scalar");
		SET(finding->evidence,
		    "The inner loop of %.120s multiplies and accumulates one number at a time, in %s of the samples.",
		    weight->phase->label, format_percent(weight->share).text);
		SET(finding->setting, "CFLAGS='-O3 -march=native -ffast-math'");
		finding->advice =
			"These let the compiler use vectors, and reorder sums. Calling dgemm of "
			"an optimised BLAS gains far more.";
		return true;
	}
	return false;
}

/* The log does not say which memory has the huge pages, so they are taken to be in these regions.
 */
static bool find_huge_pages(const struct study *study, struct finding *finding)
{
	const struct event_status *status = study->process->status;
	double bytes = 0, huge_bytes = status ? (double)status->huge_bytes : 0;

	FOREACH(region, study->process->regions, study->process->n_regions) {
		const struct event_region *about = &region->about;

		if (about->pattern > REGION_PATTERN_STREAM &&
		    about->backing < REGION_BACKING_STACK && about->motion != REGION_MOTION_FRESH &&
		    about->end - about->start >= 2 * MIB) {
			bytes += (double)(about->end - about->start);
			finding->share += about->share;
		}
	}
	if (status && huge_bytes > 0)
		bytes = fmin(bytes, fmax((double)status->resident_bytes, huge_bytes));
	finding->share *= 1 - huge_bytes / bytes;
	bytes -= huge_bytes;
	if (bytes < MAX(HUGE_PAGE_BYTES_MIN, huge_bytes) || !(finding->share >= 2 * SHARE_MIN) ||
	    study->process->actions[ACTION_KIND_HUGEPAGES].seen)
		return false;

	SET(finding->title, "Large regions would suit huge pages");
	SET(finding->evidence,
	    "%s of the sampled addresses are scattered over %s, more than a TLB covers with small pages.",
	    format_percent(finding->share).text, format_bytes(bytes).text);
	SET(finding->setting, "phasectl run --apply hugepages -- COMMAND");
	finding->advice = "That also measures the gain. "
			  "Without phased, set GLIBC_TUNABLES=glibc.malloc.hugetlb=1.";
	return true;
}

static int compare_findings(const void *a, const void *b)
{
	return COMPARE(((const struct finding *)b)->share, ((const struct finding *)a)->share);
}

size_t findings_collect(const struct study *study, struct finding ret[FINDING_KINDS])
{
	static const struct {
		const char *name;
		bool (*find)(const struct study *study, struct finding *finding);
	} rules[FINDING_KINDS] = {
		{ "allocator", find_allocator },
		{ "oversubscription", find_oversubscription },
		{ "contention", find_contention },
		{ "throttling", find_throttling },
		{ "rank_imbalance", find_rank_imbalance },
		{ "thread_imbalance", find_thread_imbalance },
		{ "reference_blas", find_reference_blas },
		{ "scalar_multiply", find_scalar_multiply },
		{ "huge_pages", find_huge_pages },
	};
	size_t n = 0;

	FOREACH(rule, rules, ELEMENTSOF(rules)) {
		ret[n] = (struct finding){ .name = rule->name };
		n += rule->find(study, &ret[n]);
	}
	qsort(ret, n, sizeof(*ret), compare_findings);
	return n;
}
