/* SPDX-License-Identifier: MIT */
#include "offload/helper.h"
#include "cli.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/format.h"
#include "util/parse.h"
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Rare enough not to disturb what the child is timing. */
#define POLL_US 20000

/* A process that hangs within a kernel's driver may not die at all. */
#define DYING_NS 1e9

int helper_parse_timeout(const char *command, const char *text, double *ret_ns)
{
	if (parse_duration(text, ret_ns) < 0 || *ret_ns <= 0)
		return cli_usage(command, "--timeout takes a time such as 90s, not '%s'", text);
	return 0;
}

static bool is_in(struct helper *helper, const char *folder, const char *way)
{
	return snprintf(helper->path, PATH_MAX, "%s%s/phased-opencl", folder, way) < PATH_MAX &&
	       access(helper->path, X_OK) == 0;
}

/* In the build tree; or in an unpacked package; or where it is installed. */
int helper_find(struct helper *helper, double timeout_ns, struct error *error)
{
	char self[PATH_MAX] = "";
	const char *folder =
		readlink("/proc/self/exe", self, PATH_MAX - 1) > 0 ? dirname(self) : NULL;

	helper->timeout_ns = timeout_ns;
	if ((folder && (is_in(helper, folder, "/../plugins/opencl") ||
	                is_in(helper, folder, "/../libexec"))) ||
	    is_in(helper, PHASED_LIBEXEC, ""))
		return 0;
	return error_set(error, -ENOENT, "OpenCL devices need the package phased-opencl");
}

static pid_t start(const char *const *command, int output_fd, int errors_fd)
{
	pid_t parent = getpid(), pid;

	signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, there would be no status */
	pid = fork();
	if (pid != 0)
		return pid;

	if (setsid() > 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
	    dup2(output_fd, STDOUT_FILENO) >= 0 && dup2(errors_fd, STDERR_FILENO) >= 0)
		execv(command[0], (char **)command);
	dprintf(errors_fd, "cannot run %s: %m\n", command[0]);
	_exit(EXIT_FAILURE);
}

static bool ends_within(pid_t pid, double ns, int *ret_status)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	while (waitpid(pid, ret_status, WNOHANG) != pid) {
		if ((double)(clock_ns(CLOCK_MONOTONIC) - start_ns) > ns)
			return false;
		usleep(POLL_US);
	}
	return true;
}

/* Its last line says why it failed. Those before are the driver's. */
static int fail_as_told(int errors_fd, struct error *error)
{
	char text[sizeof(error->message)];
	off_t size = lseek(errors_fd, 0, SEEK_END);
	ssize_t n =
		pread(errors_fd, text, sizeof(text) - 1, MAX(size - (off_t)sizeof(text) + 1, 0));
	const char *newline;

	while (n > 0 && text[n - 1] == '\n')
		n--;
	if (n <= 0)
		return error_set(error, -EIO,
		                 "the OpenCL driver quit without a word; check it with clinfo");

	text[n] = '\0';
	newline = strrchr(text, '\n');
	return error_set(error, -EIO, "%s", newline ? newline + 1 : text);
}

int helper_capture(const struct helper *helper, const char *const *command, struct error *error)
{
	CLEANUP(closep) int output_fd = memfd_create("output", MFD_CLOEXEC);
	CLEANUP(closep) int errors_fd = memfd_create("errors", MFD_CLOEXEC);
	pid_t pid = output_fd < 0 || errors_fd < 0 ? -1 : start(command, output_fd, errors_fd);
	int status;

	if (pid < 0)
		return error_set(error, -errno, "cannot start %s: %m", command[0]);
	if (!ends_within(pid, helper->timeout_ns, &status)) {
		kill(-pid, SIGKILL);
		kill(pid, SIGKILL); /* in case it has no group yet */
		ends_within(pid, DYING_NS, &status);
		return error_set(
			error, -ETIMEDOUT,
			"the OpenCL driver gave no answer in %s; check it with clinfo, or raise --timeout",
			format_duration(helper->timeout_ns).text);
	}
	if (WIFSIGNALED(status))
		return error_set(error, -EIO,
		                 "the OpenCL driver crashed (%s); check it with clinfo",
		                 strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) != EXIT_SUCCESS)
		return fail_as_told(errors_fd, error);

	lseek(output_fd, 0, SEEK_SET);
	return TAKE_FD(output_fd);
}

json_t *helper_ask(const struct helper *helper, const char *const *command, struct error *error)
{
	CLEANUP(closep) int fd = helper_capture(helper, command, error);
	json_t *answer = fd < 0 ? NULL : json_loadfd(fd, JSON_DECODE_ANY, NULL);

	if (fd >= 0 && !answer)
		error_format(error, -EBADMSG,
		             "the OpenCL driver quit without an answer; check it with clinfo");
	return answer;
}
