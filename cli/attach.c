/* SPDX-License-Identifier: MIT */
#include "client/client.h"
#include "job/options.h"
#include "service/arguments.h"
#include "service/members.h"
#include <jansson.h>

static int help(void)
{
	printf("Usage: phasectl attach [OPTIONS] (PID | CGROUP)\n\n"
	       "Have the daemon follow a process with its threads and descendants, present and\n"
	       "future, until they end or 'phasectl detach'. The process is never stopped.\n"
	       "A CGROUP is a path. Each process in it whose parent is not becomes a job.\n\n"
	       "Options:\n"
	       "  --container  the same for all processes in the container of PID\n"
	       "  --json       print each new job as JSON\n\n%s\n",
	       job_options_help);
	return EXIT_SUCCESS;
}

static int attach(const struct cli *cli, pid_t pid, const struct job_options *options, bool json)
{
	CLEANUP(client_freep) struct client *client = NULL;
	json_auto_t *reply = NULL;
	struct error error;

	if (client_connect(cli->socket, &client, &error) < 0 ||
	    client_attach(client, pid, options, false, &reply, &error) < 0)
		return cli_fail("%s", error.message);
	if (json)
		return cli_print_json(json_incref(json_object_get(reply, "job")));
	printf("Attached to process %d. Follow it with 'phasectl watch %d'.\n", pid, pid);
	return EXIT_SUCCESS;
}

static int find_targets(int argc, char **argv, bool container, struct pids *ret)
{
	pid_t pid;

	if (!container && optind + 1 == argc && strchr(argv[optind], '/'))
		return members_of_cgroup(argv[optind], ret);
	if (service_parse_pid(argc, argv, PID_REQUIRED, &pid) != 0)
		return EXIT_USAGE;
	if (container)
		return members_of_container(pid, ret);
	return pids_add(ret, pid) < 0 ? cli_fail("out of memory") : EXIT_SUCCESS;
}

int command_attach(const struct cli *cli, int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "container", no_argument, NULL, 'C' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		JOB_LONG_OPTIONS,
		{ 0 },
	};
	struct job_options options = { 0 };
	CLEANUP(pids_done) struct pids pids = { 0 };
	bool json = cli->json, container = false;
	int status;

	for (int c; (c = getopt_long(argc, argv, ":h", long_options, NULL)) != -1;) {
		if (c == 'h')
			return help();
		if (c == 'j')
			json = true;
		else if (c == 'C')
			container = true;
		else if (job_option_parse("attach", c, argv, &options) != 0)
			return EXIT_USAGE;
	}
	status = find_targets(argc, argv, container, &pids);
	FOREACH(pid, pids.items, status == EXIT_SUCCESS ? pids.count : 0)
		status = attach(cli, *pid, &options, json) ?: status;
	return status;
}
