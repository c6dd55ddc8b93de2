/* SPDX-License-Identifier: MIT */
#include "source/live/census.h"
#include "kernel/threads.h"
#include "util/array.h"
#include "util/fd.h"
#include <errno.h>
#include <unistd.h>

/* Of the whole job: 20 MiB. */
#define ENTRIES_MAX 65536

struct census {
	struct thread_entry *entries;
	size_t n_entries;
	size_t capacity;
	struct listed {
		pid_t pid;
		size_t end;
	} * processes;
	size_t n_processes;
	struct map ends; /* of pipes -> two of the processes that hold it */
};

static void census_done(struct census *census)
{
	free(census->entries);
	free(census->processes);
	map_done(&census->ends);
}

static uint64_t end_of(uint64_t pipe, bool writes)
{
	return 2 * pipe + writes;
}

static void list_process(struct census *census, struct handle_provider *provider, pid_t pid)
{
	struct handle_request request = { HANDLE_THREADS, pid, pid, .wants = THREADS_CALLS };
	CLEANUP(closep) int fd = handle_open_fd(provider, &request);
	size_t first = census->n_entries, n;
	ssize_t size;

	if (fd == -EPERM) {
		request.wants = 0;
		fd = handle_open_fd(provider, &request);
	}
	size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	n = MIN(MAX(size, 0) / sizeof(*census->entries), ENTRIES_MAX - first);
	if (n == 0 || ARRAY_RESERVE(census->entries, census->capacity, first + n) < 0)
		return;

	size = pread(fd, census->entries + first, n * sizeof(*census->entries), 0);
	census->n_entries += MAX(size, 0) / sizeof(*census->entries);
	census->processes[census->n_processes++] = (struct listed){ pid, census->n_entries };
	FOREACH(entry, census->entries + first, census->n_entries - first) {
		pid_t *holders =
			entry->tid ? NULL
				   : map_ensure(&census->ends, end_of(entry->pipe, entry->writes));

		if (holders)
			holders[holders[0] && holders[0] != pid] = pid;
	}
}

/* A child's number is in its parent's pid namespace, which may not be ours. */
static pid_t find_holder(const struct census *census, const struct tree *tree, pid_t pid,
                         const struct thread_entry *entry)
{
	const pid_t *holders = map_find(&census->ends, end_of(entry->pipe, !entry->writes));
	const struct member *child = map_find(&tree->members, entry->thread.holder);

	if (entry->pipe && holders)
		return holders[holders[0] == pid && holders[1]];
	return child && child->ppid == pid ? entry->thread.holder : 0;
}

size_t census_take(const struct tree *tree, uint64_t now_ns)
{
	CLEANUP(census_done)
	struct census census = {
		.processes = calloc(tree->members.count + 1, sizeof(*census.processes)),
		.ends = MAP_OF(pid_t[2]),
	};
	size_t next = 0, n = 0;

	MAP_FOREACH(struct member, member, &tree->members)
		if (census.processes)
			list_process(&census, tree->intake->provider, (pid_t)map_key(member));

	FOREACH(process, census.processes, census.n_processes)
		for (; next < process->end; next++) {
			const struct thread_entry *entry = &census.entries[next];
			struct record record = { RECORD_THREAD, now_ns, process->pid, entry->tid,
				                 .thread = entry->thread };

			if (!entry->tid)
				continue;
			record.thread.name = entry->name;
			record.thread.path = *entry->path ? entry->path : NULL;
			record.thread.holder = find_holder(&census, tree, process->pid, entry);
			queue_add(&tree->intake->queue, &record);
			n++;
		}
	queue_add(&tree->intake->queue, &(struct record){ RECORD_THREAD, .time_ns = now_ns });
	return n;
}
