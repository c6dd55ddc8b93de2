/* SPDX-License-Identifier: MIT */
/*
 * Nothing tells an ordinary user whom the kernel has killed for lack of memory, only how many. So
 * a SIGKILL is taken for such a kill if that count rose in the moment before. A rise that all of
 * the job's processes have outlived by a second was someone else's.
 */

#include "source/live/endings.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include "util/fd.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#define LOOK_INTERVAL_NS NS_PER_S

static uint64_t count_oom_kills(void)
{
	char text[16 * KIB];

	if (file_read_text(AT_FDCWD, "/proc/vmstat", text, sizeof(text)) < 0)
		return 0;
	return proc_value(text, "oom_kill ");
}

/* A large process takes many seconds to give its memory back. */
static bool any_is_dying(const struct map *processes)
{
	MAP_FOREACH(void, process, processes)
		if (proc_live_thread((pid_t)map_key(process)) < 0)
			return true;
	return false;
}

void endings_watch(struct endings *endings, const struct map *processes, uint64_t now_ns)
{
	uint64_t earlier = endings->oom_kills;

	if (now_ns < endings->next_look_ns)
		return;
	endings->oom_kills = count_oom_kills();
	if (endings->next_look_ns == 0)
		endings->oom_kills_accounted = endings->oom_kills;
	else if (earlier > endings->oom_kills_accounted && !any_is_dying(processes))
		endings->oom_kills_accounted = earlier;
	endings->next_look_ns = now_ns + LOOK_INTERVAL_NS;
}

void endings_read(struct endings *endings, pid_t pid, int pidfd, struct record_task *task)
{
	int status = proc_wait_status(pid, pidfd);

	if (status < 0)
		return;
	task->has_ending = true;
	task->ending = ending_of(status, endings->next_look_ns > 0 && WIFSIGNALED(status) &&
	                                         count_oom_kills() > endings->oom_kills_accounted);
	endings->oom_kills_accounted += task->ending.out_of_memory;
}

struct event_ending ending_of(int wait_status, bool oom_victim)
{
	int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;

	return (struct event_ending){
		.exit_code = signal ? -1 : WEXITSTATUS(wait_status),
		.signal = signal,
		.out_of_memory = oom_victim && signal == SIGKILL,
	};
}
