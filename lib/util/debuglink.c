/* SPDX-License-Identifier: MIT */
#include "util/debuglink.h"
#include "compat/linux.h"
#include "util/fd.h"
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"

static bool path_by_id(const struct debuglink *link, char *ret)
{
	char digits[2 * DEBUGLINK_ID_SIZE_MAX + 1];

	if (link->build_id_size < 2 || link->build_id_size > DEBUGLINK_ID_SIZE_MAX)
		return false;
	for (size_t i = 0; i < link->build_id_size; i++)
		snprintf(digits + 2 * i, 3, "%02x", link->build_id[i]);
	snprintf(ret, PATH_MAX, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", digits, digits + 2);
	return true;
}

bool debuglink_path(const struct debuglink *link, const char *path, size_t place,
                    char ret[static PATH_MAX])
{
	static const struct {
		const char *before;
		const char *after;
	} folders[DEBUGLINK_PLACES - 1] = { { "", "" }, { "", "/.debug" }, { DEBUG_FOLDER, "" } };
	size_t length = strnlen(link->name, sizeof(link->name));
	const char *slash = strrchr(path, '/');

	if (place == 0)
		return path_by_id(link, ret);
	if (!slash || length == 0 || length == sizeof(link->name) || strchr(link->name, '/'))
		return false;
	return snprintf(ret, PATH_MAX, "%s%.*s%s/%s", folders[place - 1].before,
	                (int)(slash - path), path, folders[place - 1].after, link->name) < PATH_MAX;
}

static int open_elf(int root_fd, const char *path)
{
	CLEANUP(closep) int found = compat_open_in_root(root_fd, path, O_PATH | O_CLOEXEC, true);
	CLEANUP(closep) int fd = found < 0 ? -1 : fd_reopen_regular(found);
	char magic[SELFMAG];

	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -1;
	return TAKE_FD(fd);
}

size_t debuglink_open(const struct debuglink *link, int root_fd, const char *path,
                      int ret[static DEBUGLINK_PLACES])
{
	char candidate[PATH_MAX];
	size_t n = 0;

	for (size_t place = 0; place < DEBUGLINK_PLACES; place++)
		if (debuglink_path(link, path, place, candidate)) {
			ret[n] = open_elf(root_fd, candidate);
			n += ret[n] >= 0;
		}
	return n;
}
