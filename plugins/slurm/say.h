/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/macro.h"

/* One line in the job's output, made safe for a terminal. */
void say(const char *format, ...) PRINTF(1, 2);
