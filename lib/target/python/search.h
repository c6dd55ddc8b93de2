/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/python/interpreter.h"

/* By "function", "Class.method", either after its module's name, or "file.py:LINE". */
bool py_marker_named(struct py_interpreter *interpreter, const struct py_identity *thread,
                     const char *name, struct code_loop *ret);
