/* SPDX-License-Identifier: MIT */
#pragma once

#include "kernel/handle.h"

/* Measures what the sources cost a target, on the calling thread and in about 10 ms. */
struct costs calibrate(const struct handle_sources *sources);
