/* SPDX-License-Identifier: MIT */
#include "kernel/advice/headroom.h"
#include "util/fd.h"
#include <fcntl.h>
#include <limits.h>

/* Percent of the last ten seconds in which some task stalled on memory. */
#define STALLED_PERCENT_MAX 10

/* A twentieth of the machine's memory is left alone, and one request gets a quarter of the rest. */
#define RESERVE_DIVISOR 20
#define SHARE_DIVISOR 4

static int open_cgroup_pressure(int proc_fd)
{
	char text[PATH_MAX], path[PATH_MAX + 64], *line;

	if (file_read_text(proc_fd, "cgroup", text, sizeof(text)) < 0)
		return -1;

	/* The path climbs with ".." where the cgroup is outside our namespace. */
	line = strncmp(text, "0::/", 4) == 0 ? text : strstr(text, "\n0::/");
	if (!line || strstr(line, "/.."))
		return -1;

	line = strchr(line, '/');
	snprintf(path, sizeof(path), "/sys/fs/cgroup%.*s/memory.pressure", (int)strcspn(line, "\n"),
	         line);
	return open(path, O_RDONLY | O_CLOEXEC);
}

void headroom_init(struct headroom *headroom, int proc_fd)
{
	headroom->meminfo_fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
	headroom->pressure_fds[0] = open("/proc/pressure/memory", O_RDONLY | O_CLOEXEC);
	headroom->pressure_fds[1] = open_cgroup_pressure(proc_fd);
}

void headroom_done(struct headroom *headroom)
{
	closep(&headroom->meminfo_fd);
	FOREACH(fd, headroom->pressure_fds, ELEMENTSOF(headroom->pressure_fds))
		closep(fd);
}

static uint64_t number_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

bool headroom_is_pressed(const struct headroom *headroom)
{
	char text[256];

	FOREACH(fd, headroom->pressure_fds, ELEMENTSOF(headroom->pressure_fds))
		if (fd_read_text(*fd, text, sizeof(text)) > 0 &&
		    number_after(text, "some avg10=") >= STALLED_PERCENT_MAX)
			return true;
	return false;
}

uint64_t headroom_bytes(const struct headroom *headroom)
{
	char text[256];

	if (fd_read_text(headroom->meminfo_fd, text, sizeof(text)) < 0)
		return 0;

	return less_by(number_after(text, "MemAvailable:"),
	               number_after(text, "MemTotal:") / RESERVE_DIVISOR) *
	       KIB / SHARE_DIVISOR;
}
