/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The `training` of a machine file: what the co-run suite showed of one device. The tree is fitted
 * to that anew each time, so it always goes with the file's prices.
 */

#include "insight/offload/advisor.h"
#include <jansson.h>

/* A machine with one of its devices. */
struct training {
	struct machine machine;
	struct accelerator device;
	struct lesson lessons[TREE_EXAMPLES_MAX];
	size_t n_lessons;
};

json_t *training_to_json(const struct training *training);

/* Leaves no lessons where they are of another device. Returns the key that is wrong, or NULL. */
const char *training_from_json(struct training *training, const json_t *object);

bool lesson_take_sweep(struct lesson *lesson, const json_t *array);

/* An object with a key for each trait. */
json_t *traits_to_json(const struct traits *traits);
