/* SPDX-License-Identifier: MIT */
#pragma once

#include "arch/loop.h"

/* Whether a loop, with this mix of instructions, is the innermost one of a matrix product. */
bool product_is_loop(struct listing *listing, struct loop_range loop,
                     const struct instruction_mix *mix);
