/* SPDX-License-Identifier: MIT */
#include "tile.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/macro.h"
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <phased.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Shapes that one program learns about. Further ones get the likeliest tile. */
#define LESSONS_MAX 64

/* Less work fits any cache, and is over too soon to time. */
#define WORK_MIN (1 << 18)

/* Nobody waits for a lesson that is held: that suits threads, signal handlers and fork() alike. */
struct lesson {
	atomic_bool held;
	_Atomic uint64_t key;
	const struct tiling *tiling;
	struct phased_picker *picker;
	double usual_work;
};

static struct lesson lessons[LESSONS_MAX];

uint64_t tile_shape(uint64_t shape, double length)
{
	return hash_pair(shape, ilogb(length + 1));
}

/* A home folder may be shared by unlike machines, so each has files of its own. */
static bool find_path(const struct lesson *lesson, bool create, char path[static PATH_MAX])
{
	const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
	char host[HOST_NAME_MAX + 1] = "", name[HOST_NAME_MAX + 64];
	const char *parts[] = { cache && *cache ? "" : "/.cache", "/phased", name };
	int length = snprintf(path, PATH_MAX, "%s", cache && *cache ? cache : home ?: "");

	gethostname(host, sizeof(host) - 1);
	snprintf(name, sizeof(name), "/tiles-%s-%s-%016" PRIx64, host, lesson->tiling->name,
	         (uint64_t)lesson->key);
	FOREACH(part, parts, ELEMENTSOF(parts)) {
		if (path[0] != '/' || length >= PATH_MAX)
			return false;
		if (create && part != parts)
			mkdir(path, 0700);
		length += snprintf(path + length, PATH_MAX - length, "%s", *part);
	}
	return length < PATH_MAX;
}

static struct lesson *hold_lesson(const struct tiling *tiling, uint64_t key, double work)
{
	char path[PATH_MAX];

	FOREACH(lesson, lessons, LESSONS_MAX) {
		uint64_t found = 0;

		if (!atomic_compare_exchange_strong(&lesson->key, &found, key) && found != key)
			continue;
		if (atomic_exchange(&lesson->held, true))
			return NULL;
		if (!lesson->picker && (lesson->picker = phased_picker_new(TILES))) {
			lesson->tiling = tiling;
			lesson->usual_work = exp2(ilogb(work));
			if (find_path(lesson, false, path))
				phased_picker_load(lesson->picker, path);
		}
		return lesson->picker ? lesson : NULL;
	}
	return NULL;
}

/* To fail costs only the time to learn it again. */
__attribute__((destructor)) static void keep_lessons(void)
{
	char path[PATH_MAX];

	FOREACH(lesson, lessons, LESSONS_MAX) {
		if (atomic_exchange(&lesson->held, true) || !lesson->picker)
			continue;
		if (find_path(lesson, true, path))
			phased_picker_save(lesson->picker, path);
		phased_picker_free(lesson->picker);
	}
}

/* $PHASED_TILE names the nearest of the tiles. */
static int fixed_size(const struct tiling *tiling)
{
	const char *text = secure_getenv("PHASED_TILE");
	long wanted = text ? strtol(text, NULL, 10) : 0;
	int nearest = tiling->sizes[0];

	if (wanted <= 0)
		return 0;
	FOREACH(size, tiling->sizes, TILES)
		if (labs(*size - wanted) < labs(nearest - wanted))
			nearest = *size;
	return nearest;
}

void tile_begin(struct tile *tile, const struct tiling *tiling, uint64_t shape, int64_t length,
                double work)
{
	int fixed = fixed_size(tiling);

	*tile = (struct tile){ .size = fixed ?: tiling->sizes[0] };
	if (fixed || work < WORK_MIN || length < tiling->sizes[0])
		return;
	tile->lesson = hold_lesson(
		tiling,
		hash_pair(tile_shape(shape, work), hash_bytes(tiling->name, strlen(tiling->name)))
			?: 1,
		work);
	if (tile->lesson) {
		tile->size = tiling->sizes[phased_picker_next(tile->lesson->picker)];
		tile->began_ns = clock_ns(CLOCK_MONOTONIC);
	}
}

void tile_end(struct tile *tile, double work)
{
	struct lesson *lesson = TAKE_PTR(tile->lesson);

	if (!lesson)
		return;
	phased_picker_charge(lesson->picker,
	                     (uint64_t)((double)(clock_ns(CLOCK_MONOTONIC) - tile->began_ns) *
	                                lesson->usual_work / work));
	lesson->held = false;
}
