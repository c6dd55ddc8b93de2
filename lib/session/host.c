/* SPDX-License-Identifier: MIT */
#include "session/host.h"
#include "kernel/proc.h"
#include "util/fd.h"
#include "util/text.h"
#include <fcntl.h>
#include <sched.h>

#define CPUS_MAX 8192 /* the kernel's own limit */

/* arm64 gives no model's name, and is then called by its architecture. */
void host_cpu(char *ret, size_t size)
{
	const char *name = NULL;
	struct utsname names;
	char text[1024];

	uname(&names);
	if (file_read_text(AT_FDCWD, "/proc/cpuinfo", text, sizeof(text)) > 0)
		name = strstr(text, "model name\t: ");
	text_copy(ret, size, name ? strchr(name, ':') + 2 : names.machine);
	ret[strcspn(ret, "\n")] = '\0';
}

static uint64_t count_cpus(pid_t pid)
{
	cpu_set_t cpus[CPUS_MAX / CPU_SETSIZE];

	return sched_getaffinity(pid, sizeof(cpus), cpus) < 0 ? 0 : CPU_COUNT_S(sizeof(cpus), cpus);
}

/* Writes the words as /proc/PID/cmdline would, and returns their size. */
static ssize_t pack_command(char *text, size_t size, const char *const *command)
{
	size_t used = 0;

	for (; *command && used < size; command++) {
		text_copy(text + used, size - used, *command);
		used += strlen(text + used) + 1;
	}
	return (ssize_t)used;
}

static size_t read_command(struct host *host, pid_t pid, const char *const *command)
{
	char *text = host->command_text;
	ssize_t size = command ? pack_command(text, sizeof(host->command_text), command)
	                       : proc_read(pid, proc_live_thread(pid), "cmdline", text,
	                                   sizeof(host->command_text));
	size_t n = 0;

	for (ssize_t at = 0; at < size && n < HOST_WORDS_MAX; at += (ssize_t)strlen(text + at) + 1)
		host->command[n++] = text + at;
	return n;
}

struct event_start host_describe(struct host *host, pid_t pid, const char *const *command)
{
	memset(host, 0, sizeof(*host));
	uname(&host->names);
	host_cpu(host->cpu, sizeof(host->cpu));
	file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", host->boot_id,
	               sizeof(host->boot_id));
	host->boot_id[strcspn(host->boot_id, "\n")] = '\0';

	return (struct event_start){
		.command = host->command,
		.n_command = read_command(host, pid, command),
		.host = host->names.nodename,
		.boot_id = host->boot_id,
		.cpu = host->cpu,
		.cpus = count_cpus(pid),
		.clock = "monotonic",
	};
}
