/* SPDX-License-Identifier: MIT */
#pragma once

/* The CPython in a live process, if it has one. Nothing is injected, and it is never stopped. */

#include "model/image.h"

struct python;
struct space;

void python_free(struct python *python);

/* Adds what Python was doing to a sample, and to its stack if it has one. */
void python_resolve(struct space *space, const struct record *record, struct sample *sample,
                    struct stack *stack);

/* Adds the frames of a thread that a RECORD_THREAD has found blocked. */
void python_inspect(struct space *space, const struct record *record, struct stack *stack);

/* Whether the process has a CPython whose frames cannot be read, and why. */
bool python_is_hindered(const struct space *space, enum hindrance *ret);

/* Whether a function is interpreted, or is the interpreter's own, whose loops mean nothing. */
bool python_answers_for(struct space *space, const struct function *function);

/* As in struct image, for such a function. */
size_t python_loops_at(struct space *space, const struct function *function, uint64_t address,
                       struct code_loop *ret, size_t max);
bool python_holds(struct space *space, const struct code_loop *loop);
bool python_marker_named(struct space *space, const char *name, struct code_loop *ret);
bool python_locate(struct space *space, const struct function *function, uint64_t address,
                   struct source_line *ret);

/* Where a thread stands to one of its loops. */
enum py_place {
	PY_UNREAD,
	PY_AWAY,
	PY_UNCOUNTED,
	PY_COUNTED,
};

/* Sets `ret`, as in struct image, for PY_COUNTED. */
enum py_place python_place(struct space *space, pid_t tid, const struct code_loop *loop,
                           struct progress *ret);
