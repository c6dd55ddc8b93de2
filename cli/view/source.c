/* SPDX-License-Identifier: MIT */
#include "view/source.h"
#include "client/client.h"
#include "view/past.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void source_done(struct source *source)
{
	log_names_done(&source->logs);
	free(TAKE_PTR(source->folder));
}

pid_t view_parse_pid(const char *argument)
{
	size_t digits = strspn(argument, "0123456789");

	return digits > 0 && digits < 10 && !argument[digits] ? atoi(argument) : 0;
}

static bool is_attached(const struct cli *cli, pid_t pid)
{
	CLEANUP(client_freep) struct client *client = NULL;

	return client_connect(cli->socket, &client, NULL) == 0 &&
	       client_call(client, "List", json_pack("{si}", "pid", pid), NULL, NULL) == 0;
}

static int take_folder(struct source *source, const char *folder)
{
	int r = log_names_add_folder(&source->logs, folder);

	if (r < 0)
		return cli_fail("cannot read %s: %s", folder, strerror(-r));
	if (source->logs.n == 0)
		return cli_fail("the folder %s holds no event log", folder);
	source->folder = strdup(folder);
	return EXIT_SUCCESS;
}

static int take_past(struct source *source, json_t *job)
{
	json_t *part;
	size_t i;

	if (past_text(job, "folder"))
		return take_folder(source, past_text(job, "folder"));

	source->stored = true;
	json_array_foreach(json_object_get(job, "parts"), i, part)
		if (log_names_add(&source->logs, json_string_value(part) ?: "") < 0)
			return cli_fail("out of memory");
	return EXIT_SUCCESS;
}

static int find_past(const struct cli *cli, const char *name, struct source *source)
{
	struct error absence;
	json_auto_t *list = past_list(cli, &absence);
	json_t *job;
	int r = list ? past_find(list, name, &job) : -ENOMEM;

	if (r == 0)
		return take_past(source, job);
	if (r == -ENOMEM)
		return cli_fail("out of memory");
	if (r == -ENOTUNIQ)
		return cli_fail("%s names several past jobs; give more of the id", name);

	source->pid = view_parse_pid(name);
	if (source->pid > 0)
		return EXIT_SUCCESS;
	return cli_fail("%s is no file, and no past job: %s", name,
	                *absence.message ? absence.message : "'phasectl history' lists those");
}

int source_find(const struct cli *cli, const char *argument, struct source *source)
{
	pid_t pid = argument ? view_parse_pid(argument) : 0;
	struct stat status;
	bool exists;

	if (!argument || (pid > 0 && is_attached(cli, pid))) {
		source->pid = pid;
		return EXIT_SUCCESS;
	}

	exists = pid == 0 && !streq(argument, "-") && stat(argument, &status) == 0;
	if (exists && S_ISDIR(status.st_mode))
		return take_folder(source, argument);
	if (!exists && past_is_name(argument))
		return find_past(cli, argument, source);
	return log_names_add(&source->logs, argument) < 0 ? cli_fail("out of memory")
	                                                  : EXIT_SUCCESS;
}

int source_open(const struct cli *cli, const struct source *source, size_t index, int flags,
                struct error *error)
{
	CLEANUP(client_freep) struct client *client = NULL;
	const char *name = source->logs.items[index];
	int fd;

	if (source->stored)
		return client_connect(cli->socket, &client, error)
		               ?: client_open_log(client, name, error);

	/* Flags of standard input itself would be those of whoever shares it. */
	if (streq(name, "-"))
		fd = flags ? open("/dev/stdin", O_RDONLY | O_CLOEXEC | flags)
		           : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	else
		fd = open(name, O_RDONLY | O_CLOEXEC | flags);
	return fd < 0 ? error_set(error, -errno, "cannot open %s: %m", name) : fd;
}
