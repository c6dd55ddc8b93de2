/* SPDX-License-Identifier: MIT */
#include "output.h"
#include "cli.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FLAGS (O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY)
#define OLD_SUFFIX ".old"

static int check_content(const char *path, enum content content, struct error *error)
{
	static const char *const names[] = {
		[CONTENT_LOG] = "an event log",
		[CONTENT_PERF] = "a perf recording",
		[CONTENT_COMPRESSED] = "a recording or a compressed log",
	};
	CLEANUP(closep) int fd = -1;
	struct stat status;
	enum content found;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return 0;

	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return error_set(error, -errno, "cannot see what %s holds: %m", path);
	found = log_identify(fd);
	if (found == CONTENT_OTHER || found == content)
		return 0;
	return error_set(error, -EEXIST,
	                 "%s is %s and will not be overwritten: give the output a name of its own",
	                 path, names[found]);
}

static bool is_open_as(const struct stat *file, int fd)
{
	struct stat other;

	return fstat(fd, &other) == 0 && other.st_dev == file->st_dev &&
	       other.st_ino == file->st_ino;
}

static int lock(const struct output *output, struct error *error)
{
	if (flock(output->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
		return 0;
	return error_set(
		error, -EBUSY,
		"another run is writing %s; put %%r or %%p in the name to give each its own",
		output->path);
}

/* A refusal is of use only before the work starts, so this looks for all that could go wrong. */
static int plan_replacement(struct output *output, struct error *error)
{
	char other[PATH_MAX + sizeof(OLD_SUFFIX)];

	output->existing = realpath(output->path, NULL);
	if (!output->existing)
		return error_set(error, -errno, "cannot write %s: %m", output->path);
	if (output->content == CONTENT_OTHER)
		return 0;

	snprintf(other, sizeof(other), "%s", output->existing);
	strrchr(other, '/')[1] = '\0';
	if (eaccess(other, W_OK) < 0)
		return error_set(error, -errno, "cannot keep %s as %s" OLD_SUFFIX ": %m",
		                 output->path, output->path);
	snprintf(other, sizeof(other), "%s" OLD_SUFFIX, output->existing);
	return check_content(other, output->content, error);
}

int output_open(struct output *output, const char *path, enum content content, struct error *error)
{
	bool is_stream = streq(path, "-"), is_new = !is_stream && access(path, F_OK) < 0;
	struct stat status;
	int r;

	output->path = is_stream ? "standard output" : path;
	output->content = content;
	output->fd =
		is_stream ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, OPEN_FLAGS, 0666);
	if (output->fd < 0 || fstat(output->fd, &status) < 0)
		return error_set(error, -errno, "cannot write %s: %m", output->path);

	/* As for /dev/stderr. The shell has decided what becomes of such a file's past. */
	output->regular = S_ISREG(status.st_mode) && !is_open_as(&status, STDOUT_FILENO) &&
	                  !is_open_as(&status, STDERR_FILENO);
	if (!output->regular)
		return 0;

	if ((r = lock(output, error)) < 0 || (r = check_content(path, content, error)) < 0)
		return r;
	output->created = is_new;
	return status.st_size > 0 ? plan_replacement(output, error) : 0;
}

int output_begin(struct output *output, struct error *error)
{
	CLEANUP(freep) char *path = TAKE_PTR(output->existing);
	char old[PATH_MAX + sizeof(OLD_SUFFIX)];
	struct stat status;

	output->begun = true;
	if (!path)
		return 0;
	if (output->content == CONTENT_OTHER)
		return ftruncate(output->fd, 0) < 0
		               ? error_set(error, -errno, "cannot write %s: %m", output->path)
		               : 0;

	output->old_fd = TAKE_FD(output->fd);
	snprintf(old, sizeof(old), "%s" OLD_SUFFIX, path);
	if (fstat(output->old_fd, &status) < 0 || rename(path, old) < 0)
		return error_set(error, -errno, "cannot keep %s as %s: %m", output->path, old);

	output->fd = open(path, OPEN_FLAGS | O_EXCL, status.st_mode & ACCESSPERMS);
	if (output->fd < 0)
		return error_set(error, -errno, "cannot write %s: %m", output->path);
	return lock(output, error);
}

void output_done(struct output *output)
{
	if (output->created && !output->begun)
		unlink(output->path);
	output->created = false;
	closep(&output->fd);
	closep(&output->old_fd);
	free(TAKE_PTR(output->existing));
}

static int refuse(const char *command, int code, const struct error *error)
{
	return code == -EEXIST ? cli_usage(command, "%s", error->message)
	                       : cli_fail("%s", error->message);
}

int output_check(const char *command, const char *path, enum content content)
{
	struct error error;
	int r = !path || streq(path, "-") ? 0 : check_content(path, content, &error);

	return r < 0 ? refuse(command, r, &error) : EXIT_SUCCESS;
}

int output_create(const char *command, const char *path, enum content content, FILE **ret)
{
	CLEANUP(output_done) struct output output = OUTPUT_NONE;
	struct error error;
	FILE *file;
	int r;

	if ((r = output_open(&output, path, content, &error)) < 0 ||
	    (r = output_begin(&output, &error)) < 0)
		return refuse(command, r, &error);

	file = fdopen(output.fd, "w");
	if (!file)
		return cli_fail("cannot write %s: %m", output.path);
	TAKE_FD(output.fd);
	*ret = file;
	return EXIT_SUCCESS;
}
