/* SPDX-License-Identifier: MIT */
#pragma once

/* The settings that `tune` may try, and how one of them reaches the command. */

#include "insight/forecast/tuner.h"
#include "model/options.h"
#include "util/buffer.h"

struct space_param {
	char name[sizeof(((struct job_param *)0)->name)];
	char **values; /* numbers in rising order, anything else as given */
	size_t n_values;
	size_t values_capacity;
	bool categorical;
};

/* Start from zeros. */
struct space {
	struct space_param params[JOB_PARAMS_MAX];
	size_t n_params;
};

void space_done(struct space *space);

/* Takes NAME=A,B,C and cuts it up in place. Returns 0, or an exit status after a message. */
int space_add(struct space *space, char *text);

/* Whether there is such a parameter, and all its values are numbers above 0. */
bool space_is_amount(const struct space *space, const char *name);

/* Sets a tuner's axes. */
void space_describe(const struct space *space, struct tuner *tuner);

/* Labels the options with a setting. */
void space_select(const struct space *space, const struct tuner *tuner, size_t setting,
                  struct job_options *options);

/* The command with each {NAME} replaced by its value, as one allocation; NULL when out of memory.
 */
char **space_substitute(char *const *command, const struct job_options *options);
