/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/python/bytecode.h"

/* Gives each instruction its line, from a code object's table of them. */
void py_lines_assign(struct py_bytecode *bytecode, const struct py_layout *layout,
                     const uint8_t *table, size_t size, int32_t first_line);
