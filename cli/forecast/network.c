/* SPDX-License-Identifier: MIT */
#include "network.h"
#include "util/parse.h"
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGUMENTS_MAX (2 * NETWORK_SHAPES_MAX + 16)

static bool holds_part(const char *folder, const char *way, char path[PATH_MAX])
{
	CLEANUP(freep) char *entry = NULL;

	return snprintf(path, PATH_MAX, "%s/%s", folder, way) < PATH_MAX &&
	       asprintf(&entry, "%s/__main__.py", path) >= 0 && access(entry, R_OK) == 0;
}

/* In the build tree; or in an unpacked package; or where it is installed. */
static bool find_part(char path[PATH_MAX])
{
	char self[PATH_MAX] = "";

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0) {
		const char *folder = dirname(self);

		if (holds_part(folder, "../plugins/onnx", path) ||
		    holds_part(folder, "../libexec/phased-onnx", path))
			return true;
	}
	return holds_part(PHASED_LIBEXEC, "phased-onnx", path);
}

int network_run(const struct cli *cli, const char *const *arguments)
{
	char part[PATH_MAX];
	const char *command[ARGUMENTS_MAX] = { "python3", "-B", part };
	size_t n = 3;
	pid_t parent = getpid(), pid;
	int status;

	if (!find_part(part))
		return cli_fail("--network needs the package phased-onnx, which is not in %s",
		                PHASED_LIBEXEC);
	while (*arguments && n < ARGUMENTS_MAX - 1)
		command[n++] = *arguments++;

	fflush(NULL);
	signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, there would be no status */
	pid = fork();
	if (pid < 0)
		return cli_fail("cannot start python3: %m");
	if (pid == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
			execvp(command[0], (char **)command);
		_exit(cli_fail("--network needs a python3 in PATH, with onnx and onnxruntime: %m"));
	}
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return cli_fail("cannot wait for python3: %m");
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	if (WTERMSIG(status) == SIGPIPE)
		return EXIT_FAILURE;
	return cli_fail("python3 died in ONNX Runtime (%s); is the network damaged, or too large?",
	                strsignal(WTERMSIG(status)));
}

int network_option_parse(int option, const char *value, struct network_request *request)
{
	switch (option) {
	case NETWORK_OPTION_FILE:
		request->file = value;
		return 0;
	case NETWORK_OPTION_LATENCY:
		if (parse_duration(value, &request->latency_ns) < 0 || request->latency_ns < 1)
			return cli_usage("model", "--latency takes a time such as 5ms, not '%s'",
			                 value);
		return 0;
	default:
		if (request->n_shapes == NETWORK_SHAPES_MAX)
			return cli_usage("model", "--shape takes at most %d names",
			                 NETWORK_SHAPES_MAX);
		request->shapes[request->n_shapes++] = value;
		return 0;
	}
}

bool network_requested(const struct network_request *request)
{
	return request->file || request->latency_ns > 0 || request->n_shapes > 0;
}

int network_model(const struct cli *cli, const struct network_request *request, const char *machine,
                  bool others)
{
	const char *arguments[ARGUMENTS_MAX] = { "model" }, **next = arguments + 1;
	char latency[48];

	if (!request->file)
		return cli_usage("model", "--latency and --shape need --network FILE");
	if (others)
		return cli_usage("model", "--network takes no logs, nor the options for them");

	snprintf(latency, sizeof(latency), "--latency-ns=%.0f", request->latency_ns);
	*next++ = latency;
	if (machine) {
		*next++ = "--machine";
		*next++ = machine;
	}
	FOREACH(shape, request->shapes, request->n_shapes) {
		*next++ = "--shape";
		*next++ = *shape;
	}
	if (cli->json)
		*next++ = "--json";
	*next++ = "--";
	*next = request->file;
	return network_run(cli, arguments);
}
