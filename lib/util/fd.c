/* SPDX-License-Identifier: MIT */
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void closep(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int fd_reopen_regular(int fd)
{
	struct stat status;
	char self[16] = "", link[48];

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return -ENODEV;

	/* A jailed worker may read the link /proc/self, but not follow it. */
	if (readlink("/proc/self", self, sizeof(self) - 1) < 0)
		return -errno;
	snprintf(link, sizeof(link), "/proc/%s/fd/%d", self, fd);
	fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int folder_open(int directory_fd, const char *path, mode_t mode, int flags)
{
	int fd = mkdirat(directory_fd, path, mode) < 0 && errno != EEXIST
	                 ? -1
	                 : openat(directory_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);

	return fd < 0 ? -errno : fd;
}

DIR *folder_list(int directory_fd, const char *path)
{
	CLEANUP(closep) int fd = openat(directory_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (folder)
		fd = -1;
	return folder;
}

int fd_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (n < 0)
			return -errno;
		done += n;
	}
	return 0;
}

ssize_t fd_read_text(int fd, char *text, size_t size)
{
	ssize_t n = TEMP_FAILURE_RETRY(pread(fd, text, size - 1, 0));

	if (n < 0)
		return -errno;
	text[n] = '\0';
	return n;
}

ssize_t file_read_text(int directory_fd, const char *path, char *text, size_t size)
{
	CLEANUP(closep) int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? -errno : fd_read_text(fd, text, size);
}

int64_t file_read_number(int directory_fd, const char *path, int64_t otherwise)
{
	char text[32];

	return file_read_text(directory_fd, path, text, sizeof(text)) > 0 ? strtoll(text, NULL, 0)
	                                                                  : otherwise;
}
