/* SPDX-License-Identifier: MIT */
#pragma once

/* For JSON that no field table describes: calls, replies, and the events of a newer phased. */

#include "event/scan.h"
#include "util/error.h"
#include <jansson.h>

/*
 * Reads one value, strictly as event/scan.h means it, into Jansson's types. Returns -E2BIG where it
 * nests deeper than `depth_max`, -EBADMSG where it is no JSON or repeats a key, or -ENOMEM.
 */
int tree_read(const char *text, size_t size, unsigned depth_max, json_t **ret, struct error *error);
