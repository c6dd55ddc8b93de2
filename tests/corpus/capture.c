/* SPDX-License-Identifier: MIT */
/*
 * capture RECORDING COMMAND...
 * A live session, recorded, with survey.c in the place of the engine. Needs root.
 */

#include "kernel/attr.h"
#include "kernel/opener.h"
#include "session/session.h"
#include "survey.h"
#include "tape/recorder.h"
#include "util/fd.h"
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A level's first rounds are lost for as long as the survey waits for a core. */
#define NICENESS (-15)

static struct handle_provider *kernel;
static bool use_uprobes;
static int last_uprobe = -1;

void capture_use_uprobes(bool use)
{
	use_uprobes = use;
}

int capture_take_uprobe(void)
{
	return TAKE_FD(last_uprobe);
}

/* The linker puts this before the recorder. A replay makes its own records of samples. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __real_recorder_record(struct recorder *recorder, const struct record *record);
void __wrap_recorder_record(struct recorder *recorder, const struct record *record);

void __wrap_recorder_record(struct recorder *recorder, const struct record *record)
{
	if (record->type != RECORD_SAMPLE)
		__real_recorder_record(recorder, record);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static int open_uprobe(const struct handle_request *request)
{
	struct perf_event_attr attr = attr_marker(0);
	CLEANUP(fclosep) FILE *maps = NULL;
	CLEANUP(freep) char *line = NULL;
	char path[96], type[16];
	size_t size;

	if (file_read_text(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", type,
	                   sizeof(type)) < 0)
		errx(EXIT_FAILURE, "this kernel has no uprobes");
	attr.type = strtoul(type, NULL, 10);
	attr.bp_type = 0;
	attr.uprobe_path = (uintptr_t)path;

	snprintf(path, sizeof(path), "/proc/%d/maps", request->tid);
	maps = fopen(path, "re");
	while (maps && getline(&line, &size, maps) > 0) {
		char *at;
		uint64_t start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);

		if (request->address < start || request->address >= end)
			continue;
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		         request->tid, start, end);
		attr.probe_offset =
			request->address - start + strtoull(at + strlen(" r-xp"), NULL, 16);
		return attr_open(&attr, request->tid, -1);
	}
	return -ESRCH;
}

static int open_handle(struct handle_provider *provider, const struct handle_request *request,
                       struct handle_reply *reply)
{
	int fd;

	if (request->kind != HANDLE_MARKER || !use_uprobes) {
		fd = kernel->open(kernel, request, reply);
		reply->sources.costs.watch_slows_copies = false; /* exact hits, at any price */
		return fd;
	}
	fd = open_uprobe(request);
	if (fd < 0)
		return fd;
	last_uprobe = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	*reply = (struct handle_reply){ .n_fds = 1, .fds = { fd } };
	return 0;
}

/* The child runs its command once `*ret_gate` is closed. */
static pid_t fork_held(char **command, int *ret_gate)
{
	int gate[2];
	char byte;
	pid_t pid;

	if (pipe2(gate, O_CLOEXEC) < 0 || (pid = fork()) < 0)
		err(EXIT_FAILURE, "cannot start a process");
	if (pid == 0) {
		close(gate[1]);
		if (read(gate[0], &byte, 1) == 0)
			execvp(command[0], command);
		err(EXIT_FAILURE, "cannot run %s", command[0]);
	}
	close(gate[0]);
	*ret_gate = gate[1];
	return pid;
}

int main(int argc, char **argv)
{
	struct job_options options = { .budget = JOB_BUDGET_DEFAULT };
	CLEANUP(opener_freep) struct opener *opener = opener_new(&options);
	CLEANUP(buffer_done) struct buffer recording = { 0 };
	CLEANUP(session_freep) struct session *session = NULL;
	struct session_config config = {
		.options = &options,
		.job_id = "corpus",
		.provider = &(struct handle_provider){ open_handle },
		.recording = &recording,
		.command = (const char *const *)argv + 2,
	};
	struct error error;
	int gate, status, fd;

	if (argc < 3 || !opener)
		errx(2, "usage: capture RECORDING COMMAND...");
	kernel = opener_provider(opener);
	config.pid = fork_held(argv + 2, &gate);
	setpriority(PRIO_PROCESS, 0, NICENESS);
	if (session_new(&config, &session, &error) < 0) {
		kill(config.pid, SIGKILL);
		errx(EXIT_FAILURE, "%s", error.message);
	}
	close(gate);

	while (!session_finished(session)) {
		poll(&(struct pollfd){ session_fd(session), .events = POLLIN }, 1, -1);
		session_dispatch(session);
	}
	fd = creat(argv[1], 0666);
	if (fd < 0 || recording.failed || fd_write_all(fd, recording.data, recording.size) < 0)
		err(EXIT_FAILURE, "cannot write %s", argv[1]);
	return waitpid(config.pid, &status, 0) < 0 || status != 0;
}
