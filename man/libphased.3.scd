libphased(3)

# NAME

libphased - read a job's events from phased, and pick among a program's variants

# SYNOPSIS

```
#include <phased.h>

const char *phased_version(void);

struct phased_watch *phased_watch_new(void);
void phased_watch_free(struct phased_watch *watch);
int phased_watch_open(struct phased_watch *watch, const char *socket,
                      pid_t pid, unsigned flags);
int phased_watch_fd(const struct phased_watch *watch);
int phased_watch_next(struct phased_watch *watch, int timeout_ms,
                      const struct phased_event **ret);
const char *phased_watch_error(const struct phased_watch *watch);

const char *phased_event_type(const struct phased_event *event);
const char *phased_event_json(const struct phased_event *event);
int phased_event_integer(const struct phased_event *event,
                         const char *path, uint64_t *ret);
int phased_event_real(const struct phased_event *event,
                      const char *path, double *ret);
int phased_event_string(const struct phased_event *event,
                        const char *path, const char **ret);
int phased_event_length(const struct phased_event *event,
                        const char *path, size_t *ret);

struct phased_picker *phased_picker_new(size_t n_variants);
void phased_picker_free(struct phased_picker *picker);
size_t phased_picker_next(struct phased_picker *picker);
void phased_picker_charge(struct phased_picker *picker, uint64_t cost_ns);
size_t phased_picker_best(const struct phased_picker *picker);
void phased_picker_retry(struct phased_picker *picker);
void phased_picker_follow(struct phased_picker *picker,
                          struct phased_watch *watch);
int phased_picker_save(const struct phased_picker *picker, const char *path);
int phased_picker_load(struct phased_picker *picker, const char *path);

struct phased_splitter *phased_splitter_new(size_t n_items);
struct phased_splitter *phased_splitter_new_rows(const uint32_t *lengths,
                                                 size_t n_rows, size_t lanes);
void phased_splitter_free(struct phased_splitter *splitter);
size_t phased_splitter_cut(const struct phased_splitter *splitter);
uint32_t phased_splitter_threshold(const struct phased_splitter *splitter);
void phased_splitter_charge(struct phased_splitter *splitter,
                            uint64_t host_ns, uint64_t device_ns);
```

Compile and link with *pkg-config --cflags --libs libphased*.

# DESCRIPTION

An object may be used by one thread at a time. The functions that make one return
NULL when out of memory, as does *phased_picker_new*() for 0 variants. Those that
free one accept NULL. *phased_version*() returns the release of the library that
is loaded.

## Watches

*phased_watch_open*() asks *phased*(8) for the events of the job that _pid_ is in.
_pid_ may be *PHASED_SELF* or *PHASED_ALL_JOBS*. A NULL _socket_ stands for
*$PHASED_SOCKET*, else _/run/phased/phased.sock_. _flags_ is 0 or a sum of:

*PHASED_WATCH_ATTACH*
	Attach to the process, unless it is in a job already. The job stays attached
	when the watch is freed.

*PHASED_WATCH_BACKLOG*
	Begin with the recent events that the daemon has kept. Without it, only the
	job's current state is replayed.

*phased_watch_next*() returns 1 and an event, which lasts until the next call, or
0 when the job has ended. It waits up to _timeout_ms_, or for ever if that is -1.

*phased_watch_fd*() returns a descriptor to poll for reading. Call
*phased_watch_next*() until it returns *-EAGAIN* before each poll.

*phased_watch_error*() describes the latest failure and its remedy.

## Events

*phased_event_type*() returns the key *type*, and *phased_event_json*() the whole
event as one line. The other four functions read a key, or a path of keys and
array indexes such as *regions.0.start*. Addresses and booleans read as integers.
*phased_event_length*() counts the items of an array.

## Pickers

A picker needs no daemon. Call *phased_picker_next*() before each iteration. It
returns the variant to use, from 0 to _n_variants_ - 1, and charges that variant
the time until the next call. *phased_picker_charge*(), called after the
iteration, charges _cost_ns_ instead.

*phased_picker_best*() returns the winner of the latest comparison, or 0 before
the first has ended. *phased_picker_retry*() begins a new comparison.

After *phased_picker_follow*(), *phased_picker_next*() consumes the events of an
open watch, and retries on each *pressure* event of the calling process. The
watch must stay until the picker is freed or follows NULL.

*phased_picker_save*() replaces a file with what the picker has learnt of the
best variant under each pressure. After *phased_picker_load*(), a picker begins
with the latest winner of that file, and without a comparison.

## Splitters

A splitter divides the items of each step between the host and a device. It needs
no daemon and no OpenCL. The host takes the items before *phased_splitter_cut*(),
and the device the others. Either may get none. After the step, give
*phased_splitter_charge*() the time that each took from the step's start, with
launches and transfers. That of a side without items is ignored.

*phased_splitter_new_rows*() is for rows of unlike length, on a device that runs
_lanes_ adjacent rows in lockstep. The host then also takes each row that is longer
than *phased_splitter_threshold*(), which is *UINT32_MAX* for none. _lengths_ is
not kept. Both constructors return NULL for a count of 0.

# ERRORS

Failure is a negative errno.

*-EAGAIN*
	No event came in time, or a signal arrived.

*-ECONNREFUSED*, *-EACCES*
	No daemon listens, or its socket is closed to the caller.

*-ECONNRESET*
	The daemon went away. Open the watch again.

*-ENOENT*
	The process is in no job; or the key is absent or null.

*-ESRCH*, *-EPERM*
	There is no such process, or it is not the caller's to watch.

*-EDQUOT*
	The caller has reached a limit of *phased.conf*(5).

*-ENOBUFS*
	The caller read too slowly, and the daemon ended the stream.

*-ETIMEDOUT*, *-EBADMSG*, *-EIO*
	The daemon did not answer, its answer made no sense, or it failed otherwise.

*-EINVAL*
	The flags are wrong; or the key has another type; or the file is not that of
	a picker with as many variants.

*-ENODATA*
	No comparison has ended, so there is nothing to save.

*-ENOTCONN*
	The watch is not open.

# SEE ALSO

*phased*(8), *phasectl*(1), and _libphased.md_ and _events.md_ in the manual of
phased.
