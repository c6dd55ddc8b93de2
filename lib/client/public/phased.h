/* SPDX-License-Identifier: MIT */
#ifndef PHASED_H
#define PHASED_H

/*
 * libphased: read a job's events from the phased daemon, and pick among a program's variants.
 * See libphased(3).
 *
 * Failure is a negative errno. An object may be used by one thread at a time; there is no global
 * state, and the library starts no threads and handles no signals.
 */

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The release of the library that is loaded, as "1.0.0". */
const char *phased_version(void);

/* ---- A stream of events ---- */

struct phased_watch;
struct phased_event;

enum {
	PHASED_WATCH_ATTACH = 1 << 0,  /* attach to the process, unless it is in a job already */
	PHASED_WATCH_BACKLOG = 1 << 1, /* begin with the recent events that the daemon has kept */
};

/* In place of a pid. */
#define PHASED_SELF 0
#define PHASED_ALL_JOBS (-1)

/* Returns NULL when out of memory. */
struct phased_watch *phased_watch_new(void);

/* Accepts NULL. The job stays attached. */
void phased_watch_free(struct phased_watch *watch);

/*
 * Asks for the events of the job that a process is in, in place of any earlier stream. A NULL
 * `socket` stands for $PHASED_SOCKET, else the default. -ECONNREFUSED means that no daemon listens,
 * and -ENOENT that the process is in no job.
 */
int phased_watch_open(struct phased_watch *watch, const char *socket, pid_t pid, unsigned flags);

/* Readable when there are events. Call phased_watch_next() until -EAGAIN before each poll. */
int phased_watch_fd(const struct phased_watch *watch);

/*
 * Returns 1 and an event that lasts until the next call, or 0 when the job has ended. Waits up to
 * `timeout_ms` (-1: for ever) and then returns -EAGAIN, as it does when a signal arrives.
 */
int phased_watch_next(struct phased_watch *watch, int timeout_ms, const struct phased_event **ret);

/* The cause and remedy of the latest failure. Never NULL. */
const char *phased_watch_error(const struct phased_watch *watch);

/* "iteration", "prediction", "pressure" and so on. Never NULL. */
const char *phased_event_type(const struct phased_event *event);

/* The event as its line of the log, without the newline. */
const char *phased_event_json(const struct phased_event *event);

/*
 * These take a key, or a path such as "regions.0.start". They return -ENOENT where it is absent or
 * null, and -EINVAL where it has another type. An address reads as an integer, as does a boolean.
 */
int phased_event_integer(const struct phased_event *event, const char *path, uint64_t *ret);
int phased_event_real(const struct phased_event *event, const char *path, double *ret);
int phased_event_string(const struct phased_event *event, const char *path, const char **ret);
int phased_event_length(const struct phased_event *event, const char *path, size_t *ret);

/* ---- Picking the fastest of several ways to do an iteration ---- */

struct phased_picker;

/* Variants are numbered from 0. Returns NULL for none, and when out of memory. */
struct phased_picker *phased_picker_new(size_t n_variants);

/* Accepts NULL. */
void phased_picker_free(struct phased_picker *picker);

/*
 * Call it before each iteration. Returns the variant to use, and charges the time until the next
 * call to it. Iterations must do about the same amount of work.
 */
size_t phased_picker_next(struct phased_picker *picker);

/* Optional, after an iteration: charges this, in place of the time between the calls. */
void phased_picker_charge(struct phased_picker *picker, uint64_t cost_ns);

/* The variant that won the latest comparison; 0 before the first has ended. */
size_t phased_picker_best(const struct phased_picker *picker);

/* Compares the variants again. */
void phased_picker_retry(struct phased_picker *picker);

/*
 * Lets phased_picker_next() consume an open watch's events, and retry on each `pressure` event of
 * this process. The watch must outlast that; NULL ends it, as does the end of the stream.
 */
void phased_picker_follow(struct phased_picker *picker, struct phased_watch *watch);

/*
 * Keep what a picker has learnt of the best variant under each pressure, so that a later one begins
 * with the winner. Saving gives -ENODATA before the first comparison has ended. Loading gives
 * -EINVAL for a file of another kind or number of variants, and then changes nothing.
 */
int phased_picker_save(const struct phased_picker *picker, const char *path);
int phased_picker_load(struct phased_picker *picker, const char *path);

/* ---- Dividing each step between the host and a device ---- */

struct phased_splitter;

/* For items of which nothing is known. Returns NULL for none, and when out of memory. */
struct phased_splitter *phased_splitter_new(size_t n_items);

/*
 * For rows of unlike length, on a device that runs `lanes` adjacent rows in lockstep: a warp or a
 * wavefront. `lengths` is not kept.
 */
struct phased_splitter *phased_splitter_new_rows(const uint32_t *lengths, size_t n_rows,
                                                 size_t lanes);

/* Accepts NULL. */
void phased_splitter_free(struct phased_splitter *splitter);

/*
 * The division of the next step. The host takes the items before the cut, and the rows that are
 * longer than the threshold. The device takes the others. Either may get none.
 */
size_t phased_splitter_cut(const struct phased_splitter *splitter);
uint32_t phased_splitter_threshold(const struct phased_splitter *splitter);

/* After each step: how long each took from its start, with launches and transfers. */
void phased_splitter_charge(struct phased_splitter *splitter, uint64_t host_ns, uint64_t device_ns);

#ifdef __cplusplus
}
#endif

#endif
