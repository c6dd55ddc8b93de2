/* SPDX-License-Identifier: MIT */
#pragma once

/* Runs one trial of `tune`, and leaves none of its processes behind. */

#include "insight/forecast/trial.h"
#include "insight/identity.h"
#include "job/child.h"
#include "model/options.h"

struct trial_request {
	const char *socket;
	const struct job_options *options; /* the parameters also go into the environment */
	char *const *command;
	struct inherited_signals signals;
	int signal_fd; /* from child_take_signals(): any but SIGCHLD interrupts the trial */
	double rival_ns;
	const struct loop_identity *loop; /* of the trials so far, or NULL */
	uint64_t timeout_ns;
	bool verbose; /* the command's output goes to our standard error */
};

struct trial_outcome {
	struct trial_reading reading;
	struct loop_identity loop; /* that it is of */
	bool is_other_loop;
	struct error failure; /* where the reading has no step time */
	bool fatal;           /* no other setting would fare better */
	int signal;           /* that interrupted it, or 0 */
};

void keeper_run(const struct trial_request *request, struct trial_outcome *ret);
