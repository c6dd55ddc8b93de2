/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/macro.h"

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2
#define EXIT_UNMET 3 /* the command worked, and its condition does not hold */

/* The options that may stand before the command. */
struct cli {
	const char *socket; /* from --socket, else $PHASED_SOCKET, else the default */
	bool json;
};

/* These print one line, made safe for a terminal, to stderr. */
void cli_warn(const char *format, ...) PRINTF(1, 2);
void cli_warn_usage(const char *command, const char *format, ...) PRINTF(2, 3);

#define cli_fail(...) (cli_warn(__VA_ARGS__), EXIT_FAILURE)
#define cli_usage(...) (cli_warn_usage(__VA_ARGS__), EXIT_USAGE)

/* For the '?' and ':' of a getopt_long() whose option string starts with ":" or "+:". */
int cli_bad_option(const char *command, int result, char **argv);

/* Prints a value as one line and releases it. Returns an exit status. */
struct json_t;
int cli_print_json(struct json_t *value);

/* Each gets its own name in argv[0], with getopt reset, and returns an exit status. */
int command_attach(const struct cli *cli, int argc, char **argv);
int command_detach(const struct cli *cli, int argc, char **argv);
int command_list(const struct cli *cli, int argc, char **argv);
int command_history(const struct cli *cli, int argc, char **argv);
int command_status(const struct cli *cli, int argc, char **argv);
int command_watch(const struct cli *cli, int argc, char **argv);
int command_run(const struct cli *cli, int argc, char **argv);
int command_doctor(const struct cli *cli, int argc, char **argv);
int command_analyze(const struct cli *cli, int argc, char **argv);
int command_top(const struct cli *cli, int argc, char **argv);
int command_explain(const struct cli *cli, int argc, char **argv);
int command_wait(const struct cli *cli, int argc, char **argv);
int command_memory(const struct cli *cli, int argc, char **argv);
int command_stacks(const struct cli *cli, int argc, char **argv);
int command_report(const struct cli *cli, int argc, char **argv);
int command_export(const struct cli *cli, int argc, char **argv);
int command_diff(const struct cli *cli, int argc, char **argv);
int command_eta(const struct cli *cli, int argc, char **argv);
int command_model(const struct cli *cli, int argc, char **argv);
int command_calibrate(const struct cli *cli, int argc, char **argv);
int command_skeleton(const struct cli *cli, int argc, char **argv);
int command_offload(const struct cli *cli, int argc, char **argv);
int command_tune(const struct cli *cli, int argc, char **argv);
