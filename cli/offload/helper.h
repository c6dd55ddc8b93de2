/* SPDX-License-Identifier: MIT */
#pragma once

/* Runs phased-opencl, so that a driver that crashes or hangs takes only that with it. */

#include "util/error.h"
#include <jansson.h>
#include <limits.h>

#define HELPER_TIMEOUT_NS 60e9

struct helper {
	char path[PATH_MAX];
	double timeout_ns; /* for each run */
};

/* Parses the argument of --timeout. Returns 0 or EXIT_USAGE. */
int helper_parse_timeout(const char *command, const char *text, double *ret_ns);

int helper_find(struct helper *helper, double timeout_ns, struct error *error);

/* Runs any command, whose last word is NULL. Returns a descriptor with all that it wrote. */
int helper_capture(const struct helper *helper, const char *const *command, struct error *error);

/* The same for a command that answers in JSON. NULL on failure. */
json_t *helper_ask(const struct helper *helper, const char *const *command, struct error *error);
