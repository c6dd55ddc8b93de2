/* SPDX-License-Identifier: MIT */
#include "source/live/footprint.h"
#include "kernel/cgroup.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include "util/fd.h"
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* Readings are this part of the time so far apart, up to a limit. */
#define AGE_PART 64
#define INTERVAL_MAX_NS (30 * NS_PER_S)

#define RESIDENT_BYTES_MIN (8 * MIB)

/* Parts of its size by which a process must change to be told, and grow to have its limit read. */
#define CHANGE_PART 256
#define GROWTH_PART 8

static void read_headroom(pid_t pid, struct event_footprint *size)
{
	uint64_t in_cgroup = cgroup_headroom_bytes(pid), in_machine = UINT64_MAX;
	char text[256];

	if (file_read_text(AT_FDCWD, "/proc/meminfo", text, sizeof(text)) > 0)
		in_machine = KIB * proc_value(text, "MemAvailable:");
	if (MIN(in_cgroup, in_machine) == UINT64_MAX)
		return;

	size->limit = in_cgroup < in_machine ? MEMORY_LIMIT_CGROUP : MEMORY_LIMIT_MACHINE;
	size->headroom_bytes = MIN(in_cgroup, in_machine);
}

static bool has_changed(uint64_t now, uint64_t before)
{
	return MAX(now, before) - MIN(now, before) > before / CHANGE_PART;
}

void footprint_read(struct footprint *footprint, struct intake *intake, pid_t pid, uint64_t now_ns)
{
	uint64_t resident, shared, data, page = getpagesize();
	struct event_footprint size;
	char text[128];

	if (now_ns < footprint->next_ns)
		return;
	footprint->first_ns = footprint->first_ns ?: now_ns;
	footprint->next_ns =
		now_ns + MIN((now_ns - footprint->first_ns) / AGE_PART, INTERVAL_MAX_NS);
	if (proc_read(pid, 0, "statm", text, sizeof(text)) <= 0 ||
	    (*text == '0' &&
	     proc_read(pid, proc_live_thread(pid), "statm", text, sizeof(text)) <= 0) ||
	    sscanf(text, "%*u %" SCNu64 " %" SCNu64 " %*u %*u %" SCNu64, &resident, &shared,
	           &data) != 3)
		return;

	size = (struct event_footprint){ resident * page, less_by(resident, shared) * page,
		                         .data_bytes = data * page };
	if (size.resident_bytes < RESIDENT_BYTES_MIN ||
	    !(has_changed(size.resident_bytes, footprint->told.resident_bytes) ||
	      has_changed(size.anonymous_bytes, footprint->told.anonymous_bytes)))
		return;

	if (size.anonymous_bytes >
	    footprint->measured_bytes + footprint->measured_bytes / GROWTH_PART) {
		read_headroom(pid, &size);
		footprint->measured_bytes = size.anonymous_bytes;
	}
	footprint->told = size;
	queue_add(&intake->queue,
	          &(struct record){ RECORD_FOOTPRINT, now_ns, pid, pid, .footprint = size });
}
