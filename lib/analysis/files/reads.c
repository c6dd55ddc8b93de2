/* SPDX-License-Identifier: MIT */
#include "analysis/files/reads.h"
#include "util/array.h"

/* Four seconds' worth at the highest rate. A step with more keeps its latest. */
#define WAITING_MAX 16384

/* A thread's previous read is looked for among so many. */
#define EARLIER_MAX 64

void reads_done(struct reads *reads)
{
	FOREACH(file, reads->files, reads->n_files)
		free(file->path);
	free(reads->files);
	free(reads->waiting);
	map_done(&reads->file_by_id);
}

static const uint32_t *ensure_file(struct reads *reads, const struct record_read *read)
{
	uint32_t *index = map_find(&reads->file_by_id, read->file);
	CLEANUP(freep) char *path = NULL;

	if (index || !read->path || reads->n_files == FILES_MAX ||
	    ARRAY_RESERVE(reads->files, reads->files_capacity, reads->n_files + 1) < 0)
		return index;

	reads->file_by_id.value_size = sizeof(*index);
	path = strdup(read->path);
	index = path ? map_ensure(&reads->file_by_id, read->file) : NULL;
	if (index) {
		*index = (uint32_t)reads->n_files++;
		reads->files[*index].path = TAKE_PTR(path);
	}
	return index;
}

static void drop(struct reads *reads, size_t n)
{
	reads->n_waiting -= n;
	if (n > 0)
		memmove(reads->waiting, reads->waiting + n, reads->n_waiting * sizeof(struct read));
}

void reads_add(struct reads *reads, const struct record *record)
{
	const struct record_read *read = &record->read;
	const uint32_t *file = ensure_file(reads, read);

	for (size_t age = 1; read->earlier_bytes && age <= MIN(reads->n_waiting, EARLIER_MAX);
	     age++)
		if (reads->waiting[reads->n_waiting - age].tid == record->tid) {
			reads->waiting[reads->n_waiting - age].bytes += read->earlier_bytes;
			break;
		}

	if (reads->n_waiting == WAITING_MAX)
		drop(reads, WAITING_MAX / 2);
	if (!file ||
	    ARRAY_RESERVE(reads->waiting, reads->waiting_capacity, reads->n_waiting + 1) < 0)
		return;

	reads->files[*file].size = read->file_size;
	reads->waiting[reads->n_waiting++] =
		(struct read){ record->time_ns, read->offset, read->bytes, *file, record->tid };
}

void reads_forget(struct reads *reads, uint64_t before_ns)
{
	size_t n = 0;

	while (n < reads->n_waiting && reads->waiting[n].time_ns < before_ns)
		n++;
	drop(reads, n);
}
