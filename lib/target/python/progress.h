/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/python/interpreter.h"

/* As in struct image. */
bool py_progress(struct py_interpreter *interpreter, const struct py_identity *thread,
                 const struct code_loop *loop, struct progress *ret);
