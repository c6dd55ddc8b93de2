/* SPDX-License-Identifier: MIT */
#pragma once

/* What `phasectl model` prints. The functions return an exit status. */

#include "insight/forecast/next.h"

struct scaling {
	const struct model *model;
	const struct value *at; /* of the prediction, or else some way beyond the largest run */
	bool predicted;
	struct estimate prediction;
	const struct next_run *next; /* or NULL */
};

int scaling_print_text(const struct scaling *scaling);
int scaling_print_json(const struct scaling *scaling);

/* Every run's step and parts as Extra-P's JSON Lines, in seconds. "-" is standard output. */
int scaling_export(const struct design *design, const char *path);
