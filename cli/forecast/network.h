/* SPDX-License-Identifier: MIT */
#pragma once

/* Hands over to plugins/onnx, the optional part that knows what neural networks cost. */

#include "cli.h"

#define NETWORK_SHAPES_MAX 32

enum network_option {
	NETWORK_OPTION_FILE = 0x2000,
	NETWORK_OPTION_LATENCY,
	NETWORK_OPTION_SHAPE,
};

struct network_request {
	const char *file;
	double latency_ns; /* to prune to, or 0 */
	const char *shapes[NETWORK_SHAPES_MAX];
	size_t n_shapes;
};

/* Returns 0, or EXIT_USAGE after a message. */
int network_option_parse(int option, const char *value, struct network_request *request);

/* Whether any of its options was given. */
bool network_requested(const struct network_request *request);

/* `machine` is a file, or NULL for the default. `others` is whether logs or their options were
 * given. */
int network_model(const struct cli *cli, const struct network_request *request, const char *machine,
                  bool others);

/* Runs the part with the python3 in PATH. `arguments` ends with NULL. Returns an exit status. */
int network_run(const struct cli *cli, const char *const *arguments);
