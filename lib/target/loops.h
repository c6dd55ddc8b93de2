/* SPDX-License-Identifier: MIT */
#pragma once

/* A space's answers about loops. Each is the member of struct image with that name. */

#include "model/image.h"

size_t space_loops_at(struct image *image, const struct function *function, uint64_t address,
                      struct code_loop *ret, size_t max);
bool space_marker_named(struct image *image, const char *name, struct code_loop *ret);
bool space_holds(struct image *image, const struct code_loop *loop);
bool space_progress(struct image *image, pid_t tid, const struct code_loop *loop,
                    struct progress *ret);
