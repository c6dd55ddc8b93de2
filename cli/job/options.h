/* SPDX-License-Identifier: MIT */
#pragma once

/* The options that run, attach and tune share. */

#include "model/options.h"
#include <getopt.h>

enum job_option {
	JOB_OPTION_BUDGET = 0x1000,
	JOB_OPTION_MARKER,
	JOB_OPTION_NO_MARKERS,
	JOB_OPTION_APPLY,
	JOB_OPTION_PARAM,
	JOB_OPTION_TOTAL,
	JOB_OPTION_EVENTS,
	JOB_OPTION_CODE,
	JOB_OPTION_MEMORY,
	JOB_OPTION_NO_BPF,
};

/* Entries for a command's table of struct option. */
/* clang-format off */
#define JOB_LONG_OPTIONS \
	{ "budget", required_argument, NULL, JOB_OPTION_BUDGET }, \
	{ "marker", required_argument, NULL, JOB_OPTION_MARKER }, \
	{ "no-markers", no_argument, NULL, JOB_OPTION_NO_MARKERS }, \
	{ "apply", required_argument, NULL, JOB_OPTION_APPLY }, \
	{ "param", required_argument, NULL, JOB_OPTION_PARAM }, \
	{ "total", required_argument, NULL, JOB_OPTION_TOTAL }, \
	{ "events", required_argument, NULL, JOB_OPTION_EVENTS }, \
	{ "code", required_argument, NULL, JOB_OPTION_CODE }, \
	{ "memory", required_argument, NULL, JOB_OPTION_MEMORY }, \
	{ "no-bpf", no_argument, NULL, JOB_OPTION_NO_BPF }
/* clang-format on */

/* A paragraph for --help, with its heading and without a last newline. */
extern const char job_options_help[];

/*
 * For the default case of a getopt_long() switch: takes its `result`, also '?' and ':'. Start from
 * zeros; the budget stays 0 unless it is given. Returns 0, or EXIT_USAGE after a message.
 */
int job_option_parse(const char *command, int result, char **argv, struct job_options *options);

/* Splits NAME=VALUE into a checked name, and returns the value; or NULL after a message. */
const char *job_param_split(const char *command, const char *text, struct job_param *ret);
