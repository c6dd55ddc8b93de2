/* SPDX-License-Identifier: MIT */
#include "client/client.h"
#include "log.h"
#include "service.h"
#include "state.h"
#include <getopt.h>
#include <stdio.h>

#define EXIT_USAGE 2

static int help(void)
{
	puts("Usage: phased [--socket PATH] [--state-dir PATH] [--config FILE] [--check-config]\n\n"
	     "Follow running programs on behalf of phasectl(1). It stays in the foreground.\n\n"
	     "Options:\n"
	     "  --socket PATH     listen here (" CLIENT_SOCKET_DEFAULT ")\n"
	     "  --state-dir PATH  keep past jobs here (" STATE_DEFAULT
	     ", or with --socket nowhere)\n"
	     "  --config FILE     read these settings (" PHASED_CONFIG ")\n"
	     "  --check-config    only check the settings\n"
	     "  --version         print the version\n"
	     "  -h, --help        print this");
	return EXIT_SUCCESS;
}

static int usage(const char *problem, const char *word)
{
	log_line(LOG_ERR, "%s %s; see 'phased --help'", problem, word);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "state-dir", required_argument, NULL, 'd' },
		{ "config", required_argument, NULL, 'c' },
		{ "check-config", no_argument, NULL, 'k' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *socket_path = CLIENT_SOCKET_DEFAULT, *config_path = NULL, *state_path = NULL;
	bool only_check = false;
	struct config config;
	struct error error;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (c) {
		case 's':
			socket_path = optarg;
			break;
		case 'd':
			state_path = optarg;
			break;
		case 'c':
			config_path = optarg;
			break;
		case 'k':
			only_check = true;
			break;
		case 'V':
			puts("phased " PHASED_VERSION);
			return EXIT_SUCCESS;
		case 'h':
			return help();
		default:
			return usage(c == ':' ? "a value is needed after" : "unknown option",
			             argv[optind - 1]);
		}
	}
	if (optind < argc)
		return usage("unexpected argument", argv[optind]);

	if (!state_path && streq(socket_path, CLIENT_SOCKET_DEFAULT))
		state_path = STATE_DEFAULT;

	if (config_load(config_path, &config, &error) < 0 ||
	    (!only_check &&
	     service_run(&config, config_path, socket_path, state_path, &error) < 0)) {
		log_line(LOG_ERR, "%s", error.message);
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
