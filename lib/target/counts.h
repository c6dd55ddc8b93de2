/* SPDX-License-Identifier: MIT */
#pragma once

/* The program's own count of its native loops. The registers that it rests on go no further. */

#include "target/space.h"

void counts_note_hit(struct space *space, const struct record *record);

/* As image.progress. */
bool counts_read(struct space *space, pid_t tid, const struct code_loop *loop,
                 struct progress *ret);

void counts_done(struct space *space);
