/* SPDX-License-Identifier: MIT */
#include "store.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <systemd/sd-id128.h>
#include <unistd.h>

/* Raise it when the layout of an attachment changes: an upgrade then drops the jobs. */
#define STORE_FORMAT 2

struct stored {
	uint64_t format;
	sd_id128_t boot;
	struct attachment attachment;
};

int store_add(int folder_fd, const char *job_id, const struct attachment *attachment)
{
	struct stored stored = { STORE_FORMAT, .attachment = *attachment };
	CLEANUP(closep) int fd = -1;

	if (folder_fd < 0)
		return 0;
	fd = openat(folder_fd, job_id, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	return sd_id128_get_boot(&stored.boot) ?: fd_write_all(fd, &stored, sizeof(stored));
}

void store_remove(int folder_fd, const char *job_id)
{
	if (folder_fd >= 0)
		unlinkat(folder_fd, job_id, 0);
}

static bool read_stored(int folder_fd, const char *name, struct stored *stored)
{
	CLEANUP(closep) int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	sd_id128_t boot;

	return fd >= 0 && lseek(fd, 0, SEEK_END) == sizeof(*stored) &&
	       pread(fd, stored, sizeof(*stored), 0) == sizeof(*stored) &&
	       stored->format == STORE_FORMAT && sd_id128_get_boot(&boot) == 0 &&
	       sd_id128_equal(boot, stored->boot);
}

/* A job that resumes is stored anew, so the names are read first. */
void store_restore(int folder_fd,
                   void (*resume)(void *context, const struct attachment *attachment),
                   void *context)
{
	CLEANUP(freep) struct dirent **entries = NULL;
	int n = folder_fd < 0 ? 0 : scandirat(folder_fd, ".", &entries, NULL, NULL);

	for (int i = 0; i < n; i++) {
		struct stored stored;
		bool valid = read_stored(folder_fd, entries[i]->d_name, &stored);

		store_remove(folder_fd, entries[i]->d_name);
		if (valid)
			resume(context, &stored.attachment);
		free(entries[i]);
	}
}
