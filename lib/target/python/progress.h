/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/python/interpreter.h"
#include "target/python/python.h"

/* `ret` is as in struct image, and is set for PY_COUNTED. */
enum py_place py_progress(struct py_interpreter *interpreter, const struct py_identity *thread,
                          const struct code_loop *loop, struct progress *ret);
