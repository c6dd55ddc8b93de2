/* SPDX-License-Identifier: MIT */
#include "source/live/resident.h"
#include "util/fd.h"
#include <unistd.h>

#define RESIDENT_BYTES_MIN MIB

/* A node with less than this part of a mapping is not named. */
#define NODE_PART 16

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

/* A line has its mapping's start, and "N0=5 N1=70" for the pages on each node. */
static void read_nodes(FILE *file, struct survey *survey)
{
	CLEANUP(freep) char *line = NULL;
	size_t size;

	for (size_t n = 0; n < LINES_MAX && getline(&line, &size, file) > 0; n++) {
		uint64_t start = strtoull(line, NULL, 16), pages[64] = { 0 }, all = 0;

		for (char *at = line; (at = strstr(at, " N"));) {
			uint64_t node = strtoull(at + 2, &at, 10);

			if (*at == '=' && node < ELEMENTSOF(pages))
				all += pages[node] = strtoull(at + 1, &at, 10);
		}
		FOREACH(mapping, survey->largest, survey->n) {
			if (mapping->start != start)
				continue;

			/* Linux 6.1 leaves huge pages out of Rss while NUMA balancing hides them.
			 */
			mapping->bytes = MAX(mapping->bytes, all * getpagesize());
			for (size_t node = 0; node < ELEMENTSOF(pages); node++)
				mapping->nodes |= (uint64_t)(NODE_PART * pages[node] > all) << node;
		}
	}
}

static void read_file(struct intake *intake, pid_t pid, enum proc_file which,
                      void (*parse)(FILE *, struct survey *), struct survey *survey)
{
	CLEANUP(fclosep) FILE *file = intake_open_proc(intake, pid, which);

	if (file)
		parse(file, survey);
}

void resident_survey(struct intake *intake, pid_t pid, uint64_t now_ns)
{
	struct survey survey = { .n = 0 };

	read_file(intake, pid, PROC_FILE_SMAPS, read_survey, &survey);
	if (intake->sources.numa)
		read_file(intake, pid, PROC_FILE_NUMA_MAPS, read_nodes, &survey);
	else
		FOREACH(mapping, survey.largest, survey.n)
			mapping->nodes = 1;
	survey.largest[0].first = true;
	FOREACH(mapping, survey.largest, survey.n)
		queue_add(&intake->queue, &(struct record){ RECORD_RESIDENT, now_ns, pid, pid,
		                                            .resident = *mapping });
}
