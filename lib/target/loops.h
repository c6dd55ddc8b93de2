/* SPDX-License-Identifier: MIT */
#pragma once

/* A space's answers about loops. Each is the member of struct image with that name. */

#include "model/image.h"

struct space;

size_t space_loops_at(struct image *image, const struct function *function, uint64_t address,
                      struct code_loop *ret, size_t max);
bool space_marker_named(struct image *image, const char *name, struct code_loop *ret);
bool space_holds(struct image *image, const struct code_loop *loop);
bool space_progress(struct image *image, pid_t tid, const struct code_loop *loop,
                    struct progress *ret);

/* What they rest on. It lasts until the next question, and is NULL for code that cannot be read. */
const struct forest *space_forest(struct space *space, const struct function *function);
