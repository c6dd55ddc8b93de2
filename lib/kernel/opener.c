/* SPDX-License-Identifier: MIT */
#include "kernel/opener.h"
#include "kernel/advice/adviser.h"
#include "kernel/attr.h"
#include "kernel/calibrate.h"
#include "kernel/gpus.h"
#include "kernel/namespace.h"
#include "kernel/probes.h"
#include "kernel/proc.h"
#include "kernel/threads.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct opener {
	struct handle_provider provider;
	struct job_options options;
	struct handle_sources sources; /* its plan has no groups before HANDLE_SOURCES */
	struct probes *probes;         /* NULL without BPF */
	struct quota *quota;
};

/* Takes a descriptor or a negative errno. */
static int reply_add(struct handle_reply *reply, int fd)
{
	if (fd < 0)
		return fd;
	if (reply->n_fds == HANDLE_FDS_MAX) {
		closep(&fd);
		return -E2BIG;
	}
	reply->fds[reply->n_fds++] = fd;
	return 0;
}

static int open_sources(struct opener *opener, struct handle_reply *reply)
{
	struct handle_sources *sources = &reply->sources;
	struct error why = { 0 };
	int r;

	if (opener->sources.plan.n_groups > 0)
		return -EALREADY;
	if (namespace_proc_depth() < 0)
		return error_set(&reply->error, -ENOENT,
		                 "/proc is missing, or is that of an unrelated pid namespace; "
		                 "mount it with 'mount -t proc proc /proc'");
	if (!attr_ends_at_privilege())
		return error_set(
			&reply->error, -ENOTSUP,
			"this kernel would let samples go on into a setuid program; set fs.suid_dumpable to 0 or 2, or use Linux 5.13 or later");
	r = pmu_select(&opener->options, false, &sources->plan, &reply->error);
	if (r < 0)
		return r;
	sources->bpf = !opener->options.no_bpf && probes_new(&opener->probes, reply, &why) == 0;
	text_copy(sources->bpf_reason, sizeof(sources->bpf_reason), why.message);
	sources->clock_offset_ns = namespace_clock_offset_ns();
	sources->outlive_exec = !compat_removes_on_exec();
	sources->numa = access("/sys/devices/system/node/node1", F_OK) == 0;
	sources->costs = calibrate(sources);
	opener->sources = *sources;
	return 0;
}

static int step_down(struct opener *opener, bool code, struct handle_reply *reply)
{
	int r = pmu_plan_step_down(&opener->sources.plan, code);

	if (r == 0 && code)
		opener->sources.costs = calibrate(&opener->sources);
	reply->sources = opener->sources;
	return r;
}

static bool period_is_valid(uint64_t period_ns)
{
	return period_ns >= HANDLE_PERIOD_MIN_NS && period_ns <= HANDLE_PERIOD_MAX_NS;
}

static int open_clock(struct opener *opener, const struct handle_request *request)
{
	if (!opener->probes || !period_is_valid(request->period_ns))
		return -EINVAL;
	return probes_open_clock(opener->probes, request->tid, request->period_ns);
}

/* The reply holds the events of every group, in the plan's order. */
static int open_sampler(struct opener *opener, const struct handle_request *request,
                        struct handle_reply *reply)
{
	const struct pmu_plan *plan = &opener->sources.plan;

	if (plan->n_groups == 0 || !period_is_valid(request->period_ns))
		return -EINVAL;
	for (size_t group = 0; group < plan->n_groups; group++) {
		size_t leader = reply->n_fds;

		for (size_t i = 0; i < plan->groups[group].n_events; i++) {
			struct perf_event_attr attr = attr_sampler(
				&opener->sources, group, i, request->period_ns, request->wants);
			int leader_fd = i > 0 ? reply->fds[leader] : -1;
			int r = reply_add(reply, attr_open(&attr, request->tid, leader_fd));

			if (r < 0)
				return r;
		}
	}
	return 0;
}

static int open_mappings(const struct handle_request *request)
{
	struct perf_event_attr attr = attr_mappings();

	return attr_open(&attr, request->tid, -1);
}

static int open_marker(const struct handle_request *request)
{
	struct perf_event_attr attr = request->data ? attr_watchpoint(request->address)
	                              : request->stack_bytes
	                                      ? attr_gauge(request->address, request->stack_bytes)
	                                      : attr_marker(request->address);
	int fd = attr_open(&attr, request->tid, -1);

	return fd == -ENOENT || fd == -ENODEV ? -EOPNOTSUPP : fd;
}

/* A request for a whole process gets through any thread that still has its memory. */
static pid_t thread_for(const struct handle_request *request)
{
	return request->tid == request->pid ? proc_live_thread(request->pid) : request->tid;
}

static int open_mapped(const struct handle_request *request)
{
	pid_t tid = thread_for(request);

	return tid < 0 ? tid : proc_open_mapped(request->pid, tid, request->address, request->end);
}

static int open_debug_files(const struct handle_request *request, struct handle_reply *reply)
{
	pid_t tid = thread_for(request);
	int n = tid < 0 ? tid
	                : proc_open_debug(request->pid, tid, request->address, request->end,
	                                  &request->link, reply->fds);

	reply->n_fds = MAX(n, 0);
	return MIN(n, 0);
}

static int open_proc(const struct handle_request *request)
{
	static const char *const names[] = {
		[PROC_FILE_MEM] = "mem",
		[PROC_FILE_MAPS] = "maps",
		[PROC_FILE_CMDLINE] = "cmdline",
		[PROC_FILE_ENVIRON] = "environ",
		[PROC_FILE_SMAPS_ROLLUP] = "smaps_rollup",
		[PROC_FILE_SMAPS] = "smaps",
		[PROC_FILE_NUMA_MAPS] = "numa_maps",
	};
	pid_t tid = thread_for(request), next;
	int fd;

	if ((size_t)request->file >= ELEMENTSOF(names))
		return -EINVAL;
	if (tid < 0)
		return tid;

	/* The file of a thread that has exited in between would stay empty. */
	fd = proc_open(request->pid, tid, names[request->file], O_RDONLY);
	next = thread_for(request);
	if (next == tid || next < 0)
		return fd;
	closep(&fd);
	return proc_open(request->pid, next, names[request->file], O_RDONLY);
}

static int open_kind(struct opener *opener, const struct handle_request *request,
                     struct handle_reply *reply)
{
	if (request->kind == HANDLE_COST)
		return 0;
	if (request->kind == HANDLE_STEP_DOWN)
		return step_down(opener, request->wants & STEP_DOWN_CODE, reply);

	/* To perf_event_open(), 0 is the caller and -1 is everyone. */
	if (request->kind != HANDLE_SOURCES && (request->pid <= 0 || request->tid <= 0))
		return -EINVAL;

	switch (request->kind) {
	case HANDLE_SOURCES:
		return open_sources(opener, reply);
	case HANDLE_FOLLOW:
		return opener->probes ? probes_follow(opener->probes, request->pid) : -EINVAL;
	case HANDLE_CLOCK:
		return reply_add(reply, open_clock(opener, request));
	case HANDLE_SAMPLER:
		return open_sampler(opener, request, reply);
	case HANDLE_MAPPINGS:
		return reply_add(reply, open_mappings(request));
	case HANDLE_MARKER:
		return reply_add(reply, open_marker(request));
	case HANDLE_PROC:
		return reply_add(reply, open_proc(request));
	case HANDLE_IO:
		return reply_add(reply, proc_open(request->pid, 0, "io", O_RDONLY));
	case HANDLE_THREADS:
		return reply_add(reply, threads_list(request->pid, request->wants & THREADS_CALLS));
	case HANDLE_MAPPED_FILE:
		return reply_add(reply, open_mapped(request));
	case HANDLE_DEBUG_FILES:
		return open_debug_files(request, reply);
	case HANDLE_GPUS:
		return gpus_open(request->pid, thread_for(request), reply);
	case HANDLE_ADVISER:
		return reply_add(reply,
		                 adviser_open(request->pid, &opener->options, opener->quota));
	default:
		return -EINVAL;
	}
}

static int opener_open(struct handle_provider *provider, const struct handle_request *request,
                       struct handle_reply *reply)
{
	int r;

	memset(reply, 0, sizeof(*reply));
	r = open_kind(CONTAINER_OF(provider, struct opener, provider), request, reply);
	if (r < 0)
		handle_reply_done(reply);
	return r == -EPERM ? -EACCES : r;
}

struct opener *opener_new(const struct job_options *options)
{
	CLEANUP(opener_freep) struct opener *opener = calloc(1, sizeof(*opener));

	if (!opener || opener_share_quota(opener, NULL) < 0)
		return NULL;
	opener->provider.open = opener_open;
	opener->options = *options;
	return TAKE_PTR(opener);
}

void opener_free(struct opener *opener)
{
	if (!opener)
		return;
	probes_free(opener->probes);
	quota_unref(opener->quota);
	free(opener);
}

struct handle_provider *opener_provider(struct opener *opener)
{
	return &opener->provider;
}

int opener_share_quota(struct opener *opener, struct quota *user)
{
	quota_unref(opener->quota);
	opener->quota = quota_new_job(user);
	return opener->quota ? 0 : -ENOMEM;
}

void opener_forget(struct opener *opener, pid_t pid)
{
	if (opener->probes)
		probes_forget(opener->probes, pid);
}
