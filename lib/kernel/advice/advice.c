/* SPDX-License-Identifier: MIT */
#include "kernel/advice/advice.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/uio.h>
#include <unistd.h>

/* The kernel silently cuts each range to the device's readahead size, which is this by default. */
#define PIECE_SIZE (128 * KIB)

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
	CLEANUP(closep) int proc_fd = proc_open(pid, 0, "", O_PATH), maps_fd = -1;

	*advisee = (struct advisee){ -1, NULL, -1, hangup_fd, quota, { -1, { -1, -1 } } };
	if (proc_fd < 0)
		return -ESRCH;

	/* If files still open under the directory afterwards, the pidfd is of the same process. */
	advisee->pidfd = pidfd_open(pid, 0);
	if (advisee->pidfd < 0)
		return -errno;
	advisee->pagemap_fd = openat(proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	if (advisee->pagemap_fd < 0)
		return -errno;
	maps_fd = openat(proc_fd, "maps", O_RDONLY | O_CLOEXEC);
	advisee->maps = maps_fd < 0 ? NULL : fdopen(maps_fd, "r");
	if (!advisee->maps)
		return -errno;

	maps_fd = -1;
	headroom_init(&advisee->headroom, proc_fd);
	return 0;
}

void advisee_done(struct advisee *advisee)
{
	closep(&advisee->pidfd);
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

/* Unfit unless readable mappings of one kind cover the range now. */
static enum kind kind_of_range(struct advisee *advisee, uint64_t start, uint64_t end)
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

static int read_ahead(struct advisee *advisee, enum kind kind, uint64_t start, uint64_t end)
{
	struct iovec pieces[HUGE_PAGE_SIZE / PIECE_SIZE];
	size_t n = 0;

	if (kind == KIND_ANONYMOUS &&
	    measure_pages(advisee, start, end, PAGEMAP_SWAPPED, PAGEMAP_SWAPPED) == 0)
		return -ENODATA;
	if (!quota_take(advisee->quota, end - start, clock_ns(CLOCK_MONOTONIC)))
		return -EDQUOT;

	for (; start < end; start += PIECE_SIZE)
		pieces[n++] = (struct iovec){ (void *)start, MIN(end - start, PIECE_SIZE) };
	if (process_madvise(advisee->pidfd, pieces, n, MADV_WILLNEED, 0) < 0)
		return errno == ENOMEM ? -EFAULT : -errno;
	return 0;
}

/* Only where every page is resident and the process's own, so that its memory does not grow. */
static int collapse(struct advisee *advisee, uint64_t start, uint64_t end)
{
	struct iovec range = { (void *)start, HUGE_PAGE_SIZE };
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	int r;

	if (measure_pages(advisee, start, end, PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE | PAGEMAP_FILE,
	                  PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE) < HUGE_PAGE_SIZE)
		return -ENODATA;
	if (!quota_take(advisee->quota, HUGE_PAGE_SIZE, began_ns))
		return -EDQUOT;

	r = process_madvise(advisee->pidfd, &range, 1, MADV_COLLAPSE, 0) < 0 ? -errno : 0;
	rest(advisee, REST_PER_COLLAPSE * (clock_ns(CLOCK_MONOTONIC) - began_ns));
	return r == -EAGAIN ? -ENODATA : r;
}

static int give(struct advisee *advisee, enum kind kind, uint64_t start, uint64_t end,
                struct advice_result *result)
{
	bool prefetch = result->request.action == ACTION_KIND_PREFETCH;
	uint64_t last_useful = start, checked = start, room = headroom_bytes(&advisee->headroom);

	if (kind == KIND_UNFIT || (kind == KIND_FILE && !prefetch))
		return -EFAULT;
	if (room > 0 && kind == KIND_FILE && end - start > room)
		return -EDQUOT;

	for (uint64_t next; start < end && start - last_useful < BARREN_SIZE_MAX; start = next) {
		int r;

		if (start - checked >= PRESSURE_CHECK_SIZE) {
			room = headroom_bytes(&advisee->headroom);
			checked = start;
		}
		if (room < HUGE_PAGE_SIZE)
			return -EBUSY;
		if (!rest(advisee, 0))
			return -EPIPE;

		next = MIN(roundup(start + 1, HUGE_PAGE_SIZE), end);
		r = prefetch ? read_ahead(advisee, kind, start, next)
		             : collapse(advisee, start, next);
		if (r == -ENODATA)
			continue;
		if (r < 0)
			return r;
		result->bytes += next - start;
		last_useful = next;
	}
	return result->bytes > 0 ? 0 : -ENODATA;
}

/* The kernel checks the advice and the caller's rights before it looks at any range. */
static int probe(const struct advisee *advisee, enum action_kind action)
{
	int advice = action == ACTION_KIND_PREFETCH ? MADV_WILLNEED : MADV_COLLAPSE;

	if (process_madvise(advisee->pidfd, &(struct iovec){ 0 }, 1, advice, 0) < 0)
		return errno == EINVAL ? -EOPNOTSUPP : -errno;
	return 0;
}

struct advice_result advice_give(struct advisee *advisee, const struct advice_request *request)
{
	struct advice_result result = { .request = *request };
	uint64_t page = getpagesize(), start = request->start / page * page;
	uint64_t end = roundup(request->end, page), lookup_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	enum kind kind;

	if (request->start == request->end) {
		result.error = probe(advisee, request->action);
		return result;
	}
	kind = kind_of_range(advisee, start, end);
	lookup_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - lookup_ns;
	result.error = give(advisee, kind, start, end, &result);
	rest(advisee, REST_PER_LOOKUP * lookup_ns);
	return result;
}
