/* SPDX-License-Identifier: MIT */
#pragma once

/* The broker's side of the process that stores a job: one more reader of its relay. */

#include "relay.h"
#include "state.h"
#include <sys/types.h>
#include <systemd/sd-event.h>

struct keeper;

/* The state and the relay must outlast it. Nothing is stored of a job that never starts. */
struct keeper *keeper_new(sd_event *event, const struct state *state, struct relay *relay,
                          uid_t account, uint64_t size_max);

/* Kills a process that has not finished. */
void keeper_free(struct keeper *keeper);

/* Passes on what is due, and after the last of a job that is `over`, lets the process finish. */
void keeper_advance(struct keeper *keeper, bool over);
bool keeper_is_done(const struct keeper *keeper);

/* Ends the log for lack of room. Returns false if that was done before. */
bool keeper_stop_log(struct keeper *keeper);

/* The process's CPU time since the last call. */
uint64_t keeper_take_cost(struct keeper *keeper);
