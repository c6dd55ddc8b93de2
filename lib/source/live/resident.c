/* SPDX-License-Identifier: MIT */
#include "source/live/resident.h"
#include "util/fd.h"

#define RESIDENT_BYTES_MIN MIB

/* Of some 4,000 mappings. Those at higher addresses are left out. */
#define LINES_MAX 100000

struct survey {
	struct record_resident largest[RESIDENT_MAPPINGS_MAX]; /* by address */
	size_t n;
};

static void keep(struct survey *survey, struct record_resident mapping)
{
	struct record_resident *least = survey->largest;

	if (mapping.bytes < RESIDENT_BYTES_MIN)
		return;

	if (survey->n == RESIDENT_MAPPINGS_MAX) {
		FOREACH(kept, survey->largest, survey->n)
			least = kept->bytes < least->bytes ? kept : least;
		if (least->bytes >= mapping.bytes)
			return;
		memmove(least, least + 1, (survey->largest + --survey->n - least) * sizeof(*least));
	}
	survey->largest[survey->n++] = mapping;
}

/* A mapping's line begins with its range in small hex, and each of its figures with a capital. */
static void read_survey(FILE *file, struct survey *survey)
{
	struct record_resident mapping = { 0 };
	CLEANUP(freep) char *line = NULL;
	size_t size;

	for (size_t n = 0; n < LINES_MAX && getline(&line, &size, file) > 0; n++) {
		char *at = strchr(line, ':');
		uint64_t bytes;

		if (line[0] < 'A' || line[0] > 'Z') {
			keep(survey, mapping);
			mapping = (struct record_resident){ .start = strtoull(line, &at, 16) };
			mapping.end = *at == '-' ? strtoull(at + 1, NULL, 16) : mapping.start;
			continue;
		}
		if (!at || (line[0] != 'R' && !strstr(line, "Huge") && !strstr(line, "Pmd")))
			continue;

		*at = '\0';
		bytes = KIB * strtoull(at + 1, NULL, 10);
		if (streq(line, "Rss") || strstr(line, "Hugetlb"))
			mapping.bytes += bytes;
		if (line[0] != 'R')
			mapping.huge_bytes += bytes;
	}
	keep(survey, mapping);
}

void resident_survey(struct intake *intake, pid_t pid, uint64_t now_ns)
{
	struct handle_request request = {
		.kind = HANDLE_PROC, .pid = pid, .tid = pid, .file = PROC_FILE_SMAPS
	};
	CLEANUP(closep) int fd = handle_open_fd(intake->provider, &request);
	CLEANUP(fclosep) FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
	struct survey survey = { .n = 0 };

	if (!file)
		return;

	TAKE_FD(fd);
	read_survey(file, &survey);
	survey.largest[0].first = true;
	FOREACH(mapping, survey.largest, survey.n)
		queue_add(&intake->queue, &(struct record){ RECORD_RESIDENT, now_ns, pid, pid,
		                                            .resident = *mapping });
}
