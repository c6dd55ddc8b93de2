/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The images that the engine sees while it is recorded or replayed. Each question is put to the
 * real image, if there is one, and then to `exchange`, which keeps the answer or else supplies it.
 */

#include "tape/entry.h"
#include "util/map.h"

typedef void tape_exchange(void *context, const struct question *question, struct answer *answer);

struct tape_images {
	tape_exchange *exchange;
	void *context;
	struct map by_pid;
	struct tape_image *retired;
	uint64_t n_begun;
};

void tape_images_init(struct tape_images *images, tape_exchange *exchanger, void *context);
void tape_images_done(struct tape_images *images);

/*
 * Gives the image for engine_process(). The one that it replaces lasts until the next call.
 * `real` is NULL in a replay. Returns 0 or -ENOMEM.
 */
int tape_images_change(struct tape_images *images, pid_t pid, enum process_state state,
                       struct image *real, struct image **ret);
