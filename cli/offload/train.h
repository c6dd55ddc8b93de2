/* SPDX-License-Identifier: MIT */
#pragma once

#include "cli.h"
#include "offload/lessons.h"

struct train_request {
	const char *machine; /* NULL for the default file */
	long device;         /* negative for the likeliest */
	uint64_t threads;    /* 0 for all cores but one */
	double timeout_ns;
};

/* Measures the devices, runs the suite on one, and writes both down. Returns an exit status. */
int train(const struct cli *cli, const struct train_request *request, struct training *ret);
