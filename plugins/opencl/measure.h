/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/error.h"
#include <jansson.h>

/* Gives an item of a machine file's `devices`. */
int measure_device(size_t index, json_t **ret, struct error *error);
