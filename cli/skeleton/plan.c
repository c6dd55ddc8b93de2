/* SPDX-License-Identifier: MIT */

/*
 * A rank's page faults and memory traffic are priced on the machine where it ran. The rest of its
 * busy time becomes as much arithmetic as took that long there. Its messages stay as they are.
 *
 * It is scaled down by running few turns, each at its true size, since both caches and schedulers
 * treat a smaller one differently. Only work that is too long for that is shrunk.
 */

#include "skeleton/plan.h"
#include "insight/traffic.h"
#include "insight/workload.h"
#include "machine/measure.h"
#include "util/array.h"
#include "util/clock.h"
#include <errno.h>
#include <limits.h>

#define JOB_PART (1.0 / 50)
#define RUN_MAX_NS (10.0 * NS_PER_S)
#define RUN_MIN_NS (50.0 * NS_PER_MS)
#define TURNS_MIN 10

/* Arithmetic hides some of the traffic, and not all that is streamed comes from afar. */
#define MEMORY_SHARE_MAX 0.8

/* A larger array is no slower in any cache, and takes long to set up. */
#define ARRAY_BYTES_MAX (512.0 * MIB)
#define ARRAY_BYTES_MIN (16.0 * KIB)

#define SWAY_MAX 0.9

/* In a step. No more can be counted, so a log with more is damaged. */
#define CALLS_MAX 1e5

static size_t count_ranks(const struct study *study)
{
	return study->process->rank >= 0 ? MAX(study->process->ranks, 1) : 1;
}

static const struct run_process *find_rank(const struct study *study, size_t rank)
{
	FOREACH(member, study->ranks.members, count_ranks(study) > 1 ? study->ranks.n_members : 0)
		if (member->process->rank == (int64_t)rank &&
		    run_process_main_loop(member->process))
			return member->process;
	return count_ranks(study) > 1 ? NULL : study->process;
}

static bool is_possible(double calls, double bytes)
{
	return calls > 0 && calls <= CALLS_MAX && bytes >= 0 && bytes / calls < INT_MAX - 8;
}

/* Why a skeleton cannot imitate it, or NULL. */
static const char *obstacle_of(const struct event_mpi_function *function, size_t n_ranks)
{
	double to_peers = 0;

	if (!function->pattern || function->pattern == MESSAGE_PATTERN_OTHER)
		return "it has only sends and collectives";
	if (!is_possible(function->calls, function->bytes))
		return "the calls are too many or too large";

	FOREACH(peer, function->peers, function->n_peers)
		if (peer->rank < n_ranks && is_possible(peer->calls, peer->bytes))
			to_peers += peer->bytes;
	return function->pattern == MESSAGE_PATTERN_SEND && to_peers < 0.99 * function->bytes
	               ? "not all of its peers are known"
	               : NULL;
}

static int check_messages(const struct event_messages *messages, size_t rank, size_t n_ranks,
                          struct error *error)
{
	if (messages && messages->reason)
		return error_set(error, -ENODATA, "the messages of rank %zu cannot be read: %s",
		                 rank, messages->reason);
	if (!messages || !messages->complete)
		return error_set(
			error, -ENODATA,
			"the messages of rank %zu were not all counted; follow the job for more steps, or with a larger --budget",
			rank);
	FOREACH(function, messages->functions, messages->n_functions)
		if (obstacle_of(function, n_ranks))
			return error_set(error, -ENOTSUP,
			                 "rank %zu calls %s, which a skeleton cannot imitate: %s",
			                 rank, function->function ?: "a function",
			                 obstacle_of(function, n_ranks));
	return 0;
}

int skeleton_check(const struct study *study, struct error *error)
{
	size_t n = count_ranks(study);

	for (size_t rank = 0; n > 1 && rank < n; rank++) {
		const struct run_process *process = find_rank(study, rank);

		if (!process)
			return error_set(
				error, -ENODATA,
				"the steps of rank %zu of %zu are missing; give the logs of all nodes",
				rank, n);
		if (check_messages(traffic_of(process), rank, n, error) < 0)
			return -ENODATA;
	}
	return 0;
}

static struct skeleton_rank plan_rank(const struct workload *work, const struct machine *machine,
                                      double ranks)
{
	double bytes = fmax(work->working_set_bytes / work->threads, ARRAY_BYTES_MIN);
	double array_bytes = fmin(bytes, ARRAY_BYTES_MAX / work->threads);
	double byte_ns = machine_sweep_ns(machine, array_bytes, ranks * work->threads);
	double faults_ns = fmin(work->faults / work->threads * machine->fault_ns,
	                        MEMORY_SHARE_MAX * work->busy_ns);
	double memory_ns = fmin(fmax(work->counts.streamed_bytes / work->threads, bytes) * byte_ns,
	                        MEMORY_SHARE_MAX * (work->busy_ns - faults_ns));
	double rest_ns = work->busy_ns - faults_ns - memory_ns, dense = fmin(work->vector_share, 1);

	return (struct skeleton_rank){
		.threads = work->threads,
		.scalar_rounds =
			(1 - dense) * rest_ns * machine->scalar_flops_per_ns / KERNEL_SCALAR_FLOPS,
		.vector_rounds =
			dense * rest_ns * machine->vector_flops_per_ns / KERNEL_VECTOR_FLOPS,
		.swept_bytes = memory_ns / byte_ns,
		.array_bytes = array_bytes,
		.faults = faults_ns / machine->fault_ns,
		.sleep_ns = work->blocked_ns,
	};
}

static void add_collective(struct skeleton *skeleton, const struct event_mpi_function *function)
{
	struct skeleton_collective *sum = skeleton->collectives;

	while (sum < skeleton->collectives + skeleton->n_collectives &&
	       sum->pattern != function->pattern)
		sum++;
	skeleton->n_collectives += sum == skeleton->collectives + skeleton->n_collectives;
	sum->pattern = function->pattern;
	sum->bytes = (sum->bytes * sum->calls + function->bytes) / (sum->calls + function->calls);
	sum->calls += function->calls;
}

static int add_links(struct skeleton *skeleton, size_t rank,
                     const struct event_mpi_function *function)
{
	FOREACH(peer, function->peers, function->n_peers) {
		if (peer->rank >= skeleton->n_ranks || !is_possible(peer->calls, peer->bytes))
			continue;
		if (ARRAY_RESERVE(skeleton->links, skeleton->links_capacity,
		                  skeleton->n_links + 1) < 0)
			return -ENOMEM;
		skeleton->links[skeleton->n_links++] =
			(struct skeleton_link){ (int64_t)rank, (int64_t)peer->rank, peer->calls,
			                        peer->bytes / peer->calls };
		skeleton->renumbered |= !peer->world;
	}
	return 0;
}

/* A rank meets others as often as it both sends and then waits. All make rank 0's collective calls.
 */
static int add_messages(struct skeleton *skeleton, size_t rank,
                        const struct event_messages *messages)
{
	double sends = 0, waits = 0;

	FOREACH(function, messages->functions, messages->n_functions) {
		const char *name = function->function ?: "";

		if (function->pattern == MESSAGE_PATTERN_WAIT || strcasestr(name, "_recv") ||
		    strstr(name, "Sendrecv"))
			waits += function->calls;
		if (pattern_is_collective(function->pattern) && rank == 0)
			add_collective(skeleton, function);
		if (function->pattern != MESSAGE_PATTERN_SEND)
			continue;
		sends += function->calls;
		if (add_links(skeleton, rank, function) < 0)
			return -ENOMEM;
	}
	skeleton->turns_per_step = fmax(skeleton->turns_per_step, fmin(sends, waits));
	return 0;
}

/* What even the slowest rank waits, beyond its messages, shows that another is slower at times. */
static double find_sway(const struct workload *slowest, const struct machine *machine, double ranks)
{
	double levels = ceil(log2(ranks));
	double messages_ns =
		(slowest->sends + levels * slowest->collectives) * machine->message_ns +
		(slowest->sent_bytes + levels * slowest->collective_bytes) /
			machine->message_bytes_per_ns;

	/* Unmeasured, it is taken to wait for the others' copying as long as it copies itself. */
	if (isnan(messages_ns))
		messages_ns = 2 * slowest->moving_ns;
	return CLAMP((slowest->sync_ns - messages_ns) / slowest->busy_ns, 0, SWAY_MAX);
}

static void choose_length(struct skeleton *skeleton, const struct study *study)
{
	double steps = fmax((double)study->loop->iterations, (double)study->loop->about->total);
	double run_ns = CLAMP(JOB_PART * steps * skeleton->step_ns, RUN_MIN_NS, RUN_MAX_NS);
	double turn_ns = skeleton->step_ns / skeleton->turns_per_step;

	skeleton->shrink = fmin(run_ns / (TURNS_MIN * turn_ns), 1);
	skeleton->turns =
		(uint64_t)round(run_ns / (turn_ns * skeleton->shrink) / TURNS_MIN) * TURNS_MIN;
}

int skeleton_plan(struct skeleton *skeleton, const struct study *study,
                  const struct machine *machine, struct error *error)
{
	struct workload slowest = { 0 }, work;
	size_t n = count_ranks(study);

	*skeleton =
		(struct skeleton){ calloc(n, sizeof(*skeleton->ranks)), n, .turns_per_step = 1 };
	for (size_t rank = 0; rank < n; rank++) {
		const struct run_process *process = find_rank(study, rank);

		if (!skeleton->ranks ||
		    workload_measure(process, run_process_main_loop(process), &work) < 0 ||
		    (n > 1 && add_messages(skeleton, rank, traffic_of(process)) < 0))
			return error_set(error, -ENOMEM, "%m");

		/* Alone, it waits for its own threads, which the skeleton's all keep busy. */
		work.busy_ns += n == 1 ? work.sync_ns : 0;
		work.sync_ns = n == 1 ? 0 : work.sync_ns;
		skeleton->ranks[rank] = plan_rank(&work, machine, (double)n);
		if (work.busy_ns >= slowest.busy_ns)
			slowest = work;
	}

	skeleton->step_ns = workload_step_ns(&slowest);
	skeleton->sway = n > 1 ? find_sway(&slowest, machine, (double)n) : 0;
	choose_length(skeleton, study);
	return 0;
}

void skeleton_done(struct skeleton *skeleton)
{
	free(skeleton->ranks);
	free(skeleton->links);
}
