/* SPDX-License-Identifier: MIT */
#pragma once

/* The `devices` of a machine file. */

#include "insight/offload/quote.h"
#include "util/error.h"
#include "view/text.h"
#include <jansson.h>

/* Warns of each driver that fails. Returns NULL, and why, unless some device was measured. */
json_t *devices_measure(double timeout_ns, struct error *error);

/* For `calibrate`. The excuse stands for none. */
void devices_print(const json_t *devices, const char *excuse);

/* The one with that index or, for a negative one, the likeliest to help. NULL for none. */
const json_t *devices_choose(const json_t *devices, long index);

/* Returns the key that is missing or wrong, or NULL. */
const char *device_from_json(const json_t *object, struct accelerator *ret);

/* Its name, and what it is. */
struct phrase device_describe(const struct accelerator *device);
