/* SPDX-License-Identifier: MIT */
#pragma once

/* The part of a report that says what a step does: its work, and its messages. */

#include "insight/study.h"
#include <jansson.h>

void counts_print(const struct study *study);

/* An object with `work` and `messages`. */
json_t *counts_document(const struct study *study);
