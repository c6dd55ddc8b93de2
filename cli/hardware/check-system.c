/* SPDX-License-Identifier: MIT */
#include "client/client.h"
#include "compat/linux.h"
#include "hardware/checks.h"
#include "kernel/attr.h"
#include "kernel/opener.h"
#include "session/session.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARKER_CALLS 10
#define CHILD_BUSY_NS (100 * NS_PER_MS)
#define HUGE_PAGE_SIZE (2 * MIB)

/* A process to try things on. A byte at its gate makes it busy for a while; then it exits. */
struct child {
	pid_t pid;
	int gate_fd;
};

static int child_start(struct child *child)
{
	int gate[2];

	if (pipe2(gate, O_CLOEXEC) < 0)
		return -errno;
	child->gate_fd = gate[1];
	child->pid = fork();
	if (child->pid == 0) {
		char go;

		close(gate[1]);
		if (read(gate[0], &go, 1) == 1)
			while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < CHILD_BUSY_NS)
				;
		_exit(0);
	}
	closep(&gate[0]);
	return child->pid < 0 ? -errno : 0;
}

static void child_done(struct child *child)
{
	closep(&child->gate_fd);
	if (child->pid > 0)
		waitpid(child->pid, NULL, 0);
}

__attribute__((noinline)) static void marked(void)
{
	__asm__ volatile("");
}

void check_markers(struct verdict *verdict)
{
	static const char remedy[] = "none needed: iterations are then found from samples alone; a "
				     "debugger or the hypervisor may hold the debug registers";
	struct perf_event_attr attr = attr_marker((uintptr_t)marked);
	CLEANUP(closep) int fd = -1;
	uint64_t hits = 0;

	attr.disabled = 0;
	fd = attr_open(&attr, 0, -1);
	if (fd < 0) {
		verdict_fail(verdict, fd == -EACCES || fd == -EPERM ? remedy_perf_denied : remedy,
		             "cannot set a breakpoint: %s", strerror(-fd));
		return;
	}
	for (int i = 0; i < MARKER_CALLS; i++)
		marked();
	if (read(fd, &hits, sizeof(hits)) == sizeof(hits) && hits == MARKER_CALLS)
		verdict_pass(verdict, "a breakpoint saw all of %d calls", MARKER_CALLS);
	else
		verdict_fail(verdict, remedy, "a breakpoint saw %" PRIu64 " of %d calls", hits,
		             MARKER_CALLS);
}

/* Advises on a huge page's worth of a child's memory. */
static int try_advice(int advice)
{
	CLEANUP(freep) char *memory = aligned_alloc(HUGE_PAGE_SIZE, HUGE_PAGE_SIZE);
	CLEANUP(child_done) struct child child = { .gate_fd = -1 };
	CLEANUP(closep) int pidfd = -1;
	struct iovec range = { memory, HUGE_PAGE_SIZE };
	int r;

	if (!memory)
		return -ENOMEM;
	memset(memory, 1, HUGE_PAGE_SIZE);
	r = child_start(&child);
	if (r < 0)
		return r;
	pidfd = compat_pidfd_open(child.pid);
	return pidfd < 0 || compat_process_madvise(pidfd, &range, advice) < 0 ? -errno : 0;
}

static void check_advice(int advice, const char *name, const char *remedy, struct verdict *verdict)
{
	int r = try_advice(advice);

	if (r == 0)
		verdict_pass(verdict, "%s works on another process", name);
	else
		verdict_fail(verdict,
		             r == -EPERM || r == -EACCES
		                     ? "it needs CAP_SYS_NICE: use the daemon, or run as root"
		                     : remedy,
		             "%s on another process: %s", name, strerror(-r));
}

void check_prefetch(struct verdict *verdict)
{
	check_advice(MADV_WILLNEED, "prefetching from swap", "use Linux 5.10 or later", verdict);
}

void check_hugepages(struct verdict *verdict)
{
	check_advice(MADV_COLLAPSE, "MADV_COLLAPSE",
	             "it needs Linux 6.1, CONFIG_TRANSPARENT_HUGEPAGE and a free huge page",
	             verdict);
}

/* Passes a job's requests on, and notes what became of BPF. */
struct job {
	struct handle_provider provider;
	struct opener *opener;
	struct handle_sources sources;
	enum accounting accounting;
	uint64_t samples;
};

static int job_open(struct handle_provider *provider, const struct handle_request *request,
                    struct handle_reply *reply)
{
	struct job *job = CONTAINER_OF(provider, struct job, provider);
	struct handle_provider *real = opener_provider(job->opener);
	int r = real->open(real, request, reply);

	if (request->kind == HANDLE_SOURCES)
		job->sources = reply->sources;
	return r;
}

static void job_on_event(void *context, struct event *event)
{
	struct job *job = context;

	if (event->type == EVENT_START)
		job->accounting = event->start.sources->accounting;
	if (event->type == EVENT_END)
		job->samples = event->end.samples;
}

static int job_run(struct job *job, struct error *error)
{
	struct job_options options = { .budget = JOB_BUDGET_DEFAULT, .code_source = "clock" };
	CLEANUP(child_done) struct child child = { .gate_fd = -1 };
	int r = child_start(&child);
	CLEANUP(opener_freep) struct opener *opener = opener_new(&options);
	CLEANUP(session_freep) struct session *session = NULL;
	struct session_config config = {
		.options = &options,
		.job_id = "doctor",
		.pid = child.pid,
		.provider = &job->provider,
		.sink = { job_on_event, job },
	};

	if (r < 0 || !opener)
		return error_set(error, r < 0 ? r : -ENOMEM, "cannot start a process: %m");
	job->opener = opener;
	r = session_new(&config, &session, error);
	if (r < 0)
		return r;
	r = fd_write_all(child.gate_fd, "", 1);
	if (r < 0)
		return error_set(error, r, "cannot start a process: %m");
	while (!session_finished(session)) {
		poll(&(struct pollfd){ .fd = session_fd(session), .events = POLLIN }, 1, -1);
		session_dispatch(session);
	}
	return 0;
}

void check_job(struct verdict *bpf, struct verdict *accounting)
{
	static const char remedy[] =
		"none needed: perf rings stand in; BPF takes the daemon or root, "
		"a kernel with BTF, and a build with clang";
	struct job job = { .provider = { job_open } };
	struct error error;
	int r = job_run(&job, &error);

	if (r < 0) {
		verdict_fail(bpf, r == -EACCES ? remedy_perf_denied : remedy, "%.*s",
		             (int)strcspn(error.message, ";"), error.message);
		*accounting = *bpf;
		return;
	}
	if (job.sources.bpf && job.samples > 0)
		verdict_pass(bpf, "%" PRIu64 " samples of a child process", job.samples);
	else
		verdict_fail(bpf, remedy, "%s",
		             job.sources.bpf ? "it loads, but gives no samples"
		                             : job.sources.bpf_reason);

	if (job.accounting == ACCOUNTING_EXACT)
		verdict_pass(accounting, "exact");
	else if (job.accounting == ACCOUNTING_COARSE)
		verdict_pass(accounting, "coarse; with BPF it is exact");
	else
		verdict_fail(accounting, remedy, "a step's time cannot be split by cause");
}

void check_daemon(const char *socket, struct verdict *verdict)
{
	CLEANUP(client_freep) struct client *client = NULL;
	struct error error;
	int r = client_connect(socket, &client, &error);

	if (r == 0)
		r = client_call(client, "List", json_object(), NULL, &error);
	if (r == 0)
		verdict_pass(verdict, "it answers at %s", socket);
	else
		verdict_fail(
			verdict,
			r == -EACCES
				? "ask for access to the socket; 'phasectl run' needs no daemon"
				: "'systemctl start phased'; 'phasectl run' needs no daemon",
			"%.*s", (int)strcspn(error.message, ";"), error.message);
}
