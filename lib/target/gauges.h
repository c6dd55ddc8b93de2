/* SPDX-License-Identifier: MIT */
#pragma once

/* Makes an amount of a gauge's hit. The registers and the stack that it rests on go no further. */

#include "target/space.h"

/* The members of struct image with these names. */
bool space_gauge_loop(struct image *image, const struct code_loop *loop, struct loop_gauge *ret);
bool space_gauge_mpi(struct image *image, struct mpi_library *ret);
bool space_gauge_allocator(struct image *image, struct allocator *ret);

struct gauge_reading gauges_read(struct space *space, const struct record_mark *hit);
