/* SPDX-License-Identifier: MIT */
#pragma once

/* Plays a recording to an engine. The one that was recorded gives the same events again. */

#include "tape/tape.h"

struct playback;

/* Emits `start`. The tape must outlast the playback. */
int playback_new(struct tape *tape, const struct job_options *options, struct event_sink sink,
                 struct playback **ret);
void playback_free(struct playback *playback);
DEFINE_CLEANUP(struct playback *, playback_free);

/* Makes the next call and returns 1. After the last it emits `end`, and returns 0 or -ENOMEM. */
int playback_step(struct playback *playback);
