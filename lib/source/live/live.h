/* SPDX-License-Identifier: MIT */
#pragma once

/* The records of a running job, in order of time, through BPF or through perf rings alone. */

#include "source/live/breakpoints.h"

struct live;

/* `held` is for a child that waits before its exec. -EACCES means that sampling is denied. */
int live_new(struct handle_provider *provider, pid_t pid, bool held, struct live **ret,
             struct error *error);
void live_free(struct live *live);
DEFINE_CLEANUP(struct live *, live_free);

/* Closes every event in the target. It must not be drained again. */
void live_release(struct live *live);

/* No record is earlier. */
uint64_t live_start_ns(const struct live *live);

const struct handle_sources *live_sources(const struct live *live);
struct breakpoints *live_breakpoints(struct live *live);

/* As in struct control. */
double live_set_rate(struct live *live, double rate_hz, bool stacks);
void live_inspect(struct live *live, pid_t pid, enum inspection inspection);

/* As in struct target_reader. Without BPF it does nothing. */
void live_guide(struct live *live, pid_t pid, const struct chain_guide *guide);

/* Readable when there is something to drain, or a time or descriptor given below is due. */
int live_fd(const struct live *live);
int live_wake_on(struct live *live, int fd);

/* Call it after each drain. It may wake earlier, for work of its own. */
void live_wake_at(struct live *live, uint64_t time_ns);

/* For the next drain. */
void live_add(struct live *live, const struct record *record);

/* Gives the sink all that happened up to the time that it returns. The sink may use the above. */
uint64_t live_drain(struct live *live, const struct record_sink *sink);

/* Whether the last process is gone, and the sink has been told. */
bool live_is_over(const struct live *live);
