/* SPDX-License-Identifier: MIT */
#include "log/folder.h"
#include "log/reader.h"
#include "util/array.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

void log_names_done(struct log_names *names)
{
	FOREACH(name, names->items, names->n)
		free(*name);
	free(names->items);
	*names = (struct log_names){ 0 };
}

static bool has_name(const struct log_names *names, const char *name)
{
	FOREACH(other, names->items, names->n)
		if (streq(*other, name))
			return true;
	return false;
}

int log_names_add(struct log_names *names, const char *name)
{
	if (has_name(names, name))
		return 0;
	if (ARRAY_RESERVE(names->items, names->capacity, names->n + 1) < 0 ||
	    !(names->items[names->n] = strdup(name)))
		return -ENOMEM;
	names->n++;
	return 0;
}

/* One that is named as a log counts also if it cannot be read, so that its reader will say so. */
static bool is_log(const char *path)
{
	CLEANUP(closep) int fd = -1;
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return false;
	if (fnmatch("*.jsonl?(.gz|.zst)", path, FNM_EXTMATCH) == 0)
		return true;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd >= 0 && log_has_events(fd);
}

static int is_current(const struct dirent *entry)
{
	return fnmatch("@(.*|*.old)", entry->d_name, FNM_EXTMATCH) != 0;
}

int log_names_add_folder(struct log_names *names, const char *folder)
{
	CLEANUP(freep) struct dirent **entries = NULL;
	int n = scandir(folder, &entries, is_current, versionsort), r = n < 0 ? -errno : 0;

	for (int i = 0; i < n; i++) {
		CLEANUP(freep) char *path = NULL;

		if (asprintf(&path, "%s/%s", folder, entries[i]->d_name) < 0)
			r = -ENOMEM;
		else if (!has_name(names, path) && is_log(path))
			r = r ?: log_names_add(names, path);
		free(entries[i]);
	}
	return r;
}
