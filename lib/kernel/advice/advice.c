/* SPDX-License-Identifier: MIT */
#include "kernel/advice/advice.h"
#include "compat/linux.h"
#include "kernel/advice/tier.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE_SIZE_MIN (4 * KIB)
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

/* After so much with nothing resident, the rest of a sparse range is not searched. */
#define BARREN_SIZE_MAX (2 * GIB)

#define PRESSURE_CHECK_SIZE (64 * MIB)

/* Rest for each unit of time that holds the target's mmap lock: reading its maps, collapsing. */
#define REST_PER_LOOKUP 4
#define REST_PER_COLLAPSE 1

enum kind {
	KIND_UNFIT,
	KIND_ANONYMOUS,
	KIND_FILE,
};

int advisee_init(struct advisee *advisee, pid_t pid, struct quota *quota, int hangup_fd)
{
	CLEANUP(closep) int maps_fd = -1;
	int r;

	*advisee = (struct advisee){
		.pid = pid,
		.pidfd = -1,
		.proc_fd = proc_open(pid, 0, "", O_PATH),
		.pagemap_fd = -1,
		.hangup_fd = hangup_fd,
		.quota = quota,
		.headroom = { -1, { -1, -1 } },
		.home_node = -1,
	};
	r = fetcher_init(&advisee->fetcher, advisee->proc_fd);
	if (r < 0)
		return advisee->proc_fd < 0 ? -ESRCH : r;

	/* If files still open under the directory afterwards, the pidfd is of the same process. */
	advisee->pidfd = compat_pidfd_open(pid);
	if (advisee->pidfd < 0)
		return -errno;
	advisee->pagemap_fd = openat(advisee->proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	if (advisee->pagemap_fd < 0)
		return -errno;
	maps_fd = openat(advisee->proc_fd, "maps", O_RDONLY | O_CLOEXEC);
	advisee->maps = maps_fd < 0 ? NULL : fdopen(maps_fd, "r");
	if (!advisee->maps)
		return -errno;

	maps_fd = -1;
	headroom_init(&advisee->headroom, advisee->proc_fd);
	return 0;
}

void advisee_done(struct advisee *advisee)
{
	fetcher_done(&advisee->fetcher);
	closep(&advisee->pidfd);
	closep(&advisee->proc_fd);
	closep(&advisee->pagemap_fd);
	fclosep(&advisee->maps);
	headroom_done(&advisee->headroom);
}

/* Returns false if the requester has gone. */
static bool rest(const struct advisee *advisee, uint64_t ns)
{
	struct timespec timeout = { (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };

	return ppoll(&(struct pollfd){ .fd = advisee->hangup_fd }, 1, &timeout, NULL) <= 0;
}

/* What follows the range in a line of the maps file: " perms offset device inode path". */
static enum kind kind_of_line(const char *fields)
{
	const char *inode = fields;

	for (int i = 0; i < 3 && inode; i++)
		inode = strchr(inode + 1, ' ');
	if (!inode || fields[1] != 'r')
		return KIND_UNFIT;
	return strtoull(inode, NULL, 10) != 0 ? KIND_FILE : KIND_ANONYMOUS;
}

static void describe_file(char *fields, uint64_t within, uint64_t bytes, struct fetch *ret)
{
	fields[strcspn(fields, "\n")] = '\0';
	text_copy(ret->paths, sizeof(ret->paths), strchr(fields, '/'));
	ret->ranges[ret->n_ranges++] = (struct fetch_range){
		.offset = strtoull(strchr(fields + 1, ' '), NULL, 16) + within,
		.bytes = MIN(bytes, UINT32_MAX),
	};
}

/* Unfit unless readable mappings of one kind cover the range now. A file is that of the first. */
static enum kind kind_of_range(struct advisee *advisee, uint64_t start, uint64_t end,
                               struct fetch *ret_file)
{
	CLEANUP(freep) char *line = NULL;
	enum kind kind = KIND_UNFIT;
	size_t capacity = 0;

	/* A rewind alone may be served from the buffer. */
	fflush(advisee->maps);
	rewind(advisee->maps);
	while (start < end && getline(&line, &capacity, advisee->maps) > 0) {
		char *fields;
		uint64_t from = strtoull(line, &fields, 16), to = strtoull(fields + 1, &fields, 16);

		if (to <= start)
			continue;
		if (from > start || !kind_of_line(fields) || (kind && kind != kind_of_line(fields)))
			return KIND_UNFIT;
		if (!kind && kind_of_line(fields) == KIND_FILE)
			describe_file(fields, start - from, MIN(end, to) - start, ret_file);
		kind = kind_of_line(fields);
		start = to;
	}
	return start < end ? KIND_UNFIT : kind;
}

/* How many bytes of a range within one huge page have `wanted` as their flags under `mask`. */
static uint64_t measure_pages(const struct advisee *advisee, uint64_t start, uint64_t end,
                              uint64_t mask, uint64_t wanted)
{
	uint64_t entries[HUGE_PAGE_SIZE / PAGE_SIZE_MIN], page = getpagesize(), bytes = 0;
	ssize_t n = pread(advisee->pagemap_fd, entries, (end - start) / page * sizeof(*entries),
	                  start / page * sizeof(*entries));

	FOREACH(entry, entries, MAX(n, 0) / sizeof(*entries))
		bytes += (*entry & mask) == wanted ? page : 0;
	return bytes;
}

static int advise(struct advisee *advisee, uint64_t start, uint64_t end, int advice)
{
	struct iovec range = { (void *)start, end - start };

	if (!quota_take(advisee->quota, end - start, clock_ns(CLOCK_MONOTONIC)))
		return -EDQUOT;
	if (compat_process_madvise(advisee->pidfd, &range, advice) < 0)
		return errno == ENOMEM && advice != MADV_COLLAPSE ? -EFAULT : -errno;
	return 0;
}

static uint64_t swapped_bytes(const struct advisee *advisee, uint64_t start, uint64_t end)
{
	return measure_pages(advisee, start, end, PAGEMAP_SWAPPED, PAGEMAP_SWAPPED);
}

/* This and the next four act within one huge page, and return the bytes or a negative errno. */
static int64_t swap_in(struct advisee *advisee, uint64_t start, uint64_t end)
{
	uint64_t bytes = swapped_bytes(advisee, start, end);

	return bytes > 0 ? advise(advisee, start, end, MADV_WILLNEED) ?: (int64_t)bytes : 0;
}

/* Only where every page is resident and the process's own, so that its memory does not grow. */
static int64_t collapse(struct advisee *advisee, uint64_t start, uint64_t end)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	int r;

	if (measure_pages(advisee, start, end, PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE | PAGEMAP_FILE,
	                  PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE) < HUGE_PAGE_SIZE)
		return 0;

	r = advise(advisee, start, end, MADV_COLLAPSE);
	rest(advisee, REST_PER_COLLAPSE * (clock_ns(CLOCK_MONOTONIC) - began_ns));
	return r == -EAGAIN ? 0 : r ?: (int64_t)HUGE_PAGE_SIZE;
}

/* The call takes a pid. Pages show in the map only while the process that was checked has it. */
static int64_t migrate(struct advisee *advisee, uint64_t start, uint64_t end, int node)
{
	if (measure_pages(advisee, start, end, PAGEMAP_PRESENT, PAGEMAP_PRESENT) == 0)
		return 0;
	if (!quota_take(advisee->quota, end - start, clock_ns(CLOCK_MONOTONIC)))
		return -EDQUOT;
	return tier_move(advisee->pid, start, end, node);
}

static int64_t demote(struct advisee *advisee, uint64_t start, uint64_t end)
{
	uint64_t swapped = swapped_bytes(advisee, start, end);
	int node = tier_node_of(advisee->pid, start, end), slow = tier_slow_node(node);

	if (node < 0 || slow == node)
		return 0;
	if (slow < 0)
		return advise(advisee, start, end, MADV_PAGEOUT)
		               ?: (int64_t)less_by(swapped_bytes(advisee, start, end), swapped);
	advisee->home_node = node;
	return migrate(advisee, start, end, slow);
}

static int64_t promote(struct advisee *advisee, uint64_t start, uint64_t end)
{
	return advisee->home_node < 0 ? swap_in(advisee, start, end)
	                              : migrate(advisee, start, end, advisee->home_node);
}

static int give(struct advisee *advisee, uint64_t start, uint64_t end, struct advice_result *result)
{
	enum action_kind action = result->request.action;
	int64_t (*act)(struct advisee *, uint64_t, uint64_t) =
		action == ACTION_KIND_PREFETCH    ? swap_in
		: action == ACTION_KIND_HUGEPAGES ? collapse
		: result->request.undo            ? promote
						  : demote;
	uint64_t last_useful = start, next_check = start;

	for (uint64_t next; start < end && start - last_useful < BARREN_SIZE_MAX; start = next) {
		int64_t r;

		if (start >= next_check && act != demote) {
			if (headroom_is_pressed(&advisee->headroom) ||
			    headroom_bytes(&advisee->headroom) < HUGE_PAGE_SIZE)
				return -EBUSY;
			next_check = start + PRESSURE_CHECK_SIZE;
		}
		if (!rest(advisee, 0))
			return -EPIPE;

		next = MIN(roundup(start + 1, HUGE_PAGE_SIZE), end);
		r = act(advisee, start, next);
		if (r < 0)
			return (int)r;
		result->bytes += r;
		last_useful = r > 0 ? next : last_useful;
	}
	return result->bytes > 0 ? 0 : -ENODATA;
}

/* A job that reads more than it may cache always stalls on memory, and gains most from this. */
int64_t advice_fetch(struct advisee *advisee, const struct fetch *fetch)
{
	uint64_t bytes = 0, room = headroom_bytes(&advisee->headroom);

	if (fetch->n_ranges > FETCH_RANGES_MAX || fetch->paths[sizeof(fetch->paths) - 1])
		return -EINVAL;
	FOREACH(range, fetch->ranges, fetch->n_ranges) {
		if (range->path >= sizeof(fetch->paths))
			return -EINVAL;
		bytes += range->bytes;
	}

	if (room < HUGE_PAGE_SIZE)
		return -EBUSY;
	if (bytes > room || !quota_take(advisee->quota, bytes, clock_ns(CLOCK_MONOTONIC)))
		return -EDQUOT;
	return fetcher_fetch(&advisee->fetcher, fetch, advisee->hangup_fd);
}

/* The kernel checks the advice and the caller's rights before it looks at any range. */
static int probe(const struct advisee *advisee, enum action_kind action)
{
	int advice = action == ACTION_KIND_HUGEPAGES ? MADV_COLLAPSE : MADV_PAGEOUT;

	if (action == ACTION_KIND_PREFETCH)
		return 0;
	if (action == ACTION_KIND_DEMOTE && tier_slow_node(0) >= 0)
		return (int)tier_move(advisee->pid, 0, 0, 0);
	if (action == ACTION_KIND_DEMOTE && !tier_has_swap())
		return -ENODEV;
	if (compat_process_madvise(advisee->pidfd, &(struct iovec){ 0 }, advice) < 0)
		return errno == EINVAL ? -EOPNOTSUPP : -errno;
	return 0;
}

struct advice_result advice_give(struct advisee *advisee, const struct advice_request *request)
{
	struct advice_result result = { .request = *request };
	uint64_t page = getpagesize(), start = request->start / page * page;
	uint64_t end = roundup(request->end, page), lookup_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct fetch file = { 0 };
	enum kind kind;

	if (request->start == request->end) {
		result.error = probe(advisee, request->action);
		return result;
	}
	kind = kind_of_range(advisee, start, end, &file);
	lookup_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - lookup_ns;
	if (kind == KIND_FILE && request->action == ACTION_KIND_PREFETCH) {
		int64_t r = advice_fetch(advisee, &file);

		result.bytes = MAX(r, 0);
		result.error = (int)MIN(r, 0);
	} else {
		result.error =
			kind == KIND_ANONYMOUS ? give(advisee, start, end, &result) : -EFAULT;
	}
	rest(advisee, REST_PER_LOOKUP * lookup_ns);
	return result;
}
