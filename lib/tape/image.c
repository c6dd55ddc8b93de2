/* SPDX-License-Identifier: MIT */
#include "tape/image.h"
#include <errno.h>

struct tape_image {
	struct image image;
	struct image *real;
	struct tape_images *images;
	uint64_t number;
};

static struct image *real_of(struct image *image)
{
	return CONTAINER_OF(image, struct tape_image, image)->real;
}

/* Returns the result. */
static int64_t exchange(struct image *image, struct question question, struct answer *answer)
{
	struct tape_image *self = CONTAINER_OF(image, struct tape_image, image);

	/* A refusal leaves the asker's place as it was, which may be anyhow. */
	if (self->real && answer->result == 0)
		*answer = (struct answer){ 0 };
	question.image = self->number;
	self->images->exchange(self->images->context, &question, answer);
	return answer->result;
}

static uint64_t hash_name(const char *name)
{
	return hash_bytes(name, strlen(name));
}

static bool area_at(struct image *image, uint64_t address, struct area *ret)
{
	struct image *real = real_of(image);
	struct answer answer = { .result = real && real->area_at(real, address, ret), .area = ret };

	return exchange(image, (struct question){ QUESTION_AREA, .address = address }, &answer);
}

static size_t loops_at(struct image *image, const struct function *function, uint64_t address,
                       struct code_loop *ret, size_t max)
{
	struct image *real = real_of(image);
	struct question question = { QUESTION_LOOPS, .function = function, .address = address };
	struct answer answer = { .loops = ret, .max_loops = max };

	answer.n_loops = real ? real->loops_at(real, function, address, ret, max) : 0;
	answer.result = answer.n_loops > 0;
	exchange(image, question, &answer);
	return answer.n_loops;
}

static bool marker_named(struct image *image, const char *name, struct code_loop *ret)
{
	struct image *real = real_of(image);
	struct question question = { QUESTION_MARKER_NAMED, .subject = hash_name(name) };
	bool found = real && real->marker_named(real, name, ret);
	struct answer answer = { found, .loops = ret, .n_loops = found, .max_loops = 1 };

	exchange(image, question, &answer);
	return answer.n_loops > 0;
}

/* Code that a recording never saw go stays. */
static bool holds(struct image *image, const struct code_loop *loop)
{
	struct image *real = real_of(image);
	struct answer answer = { .result = !real || real->holds(real, loop) };

	return exchange(image,
	                (struct question){ QUESTION_HOLDS, .function = loop->function,
	                                   .address = loop->marker },
	                &answer);
}

static bool progress(struct image *image, pid_t tid, const struct code_loop *loop,
                     struct progress *ret)
{
	struct image *real = real_of(image);
	struct question question = { QUESTION_PROGRESS, .subject = tid, .address = loop->marker };
	struct answer answer = { real && real->progress(real, tid, loop, ret), .progress = ret };

	return exchange(image, question, &answer);
}

static bool locate(struct image *image, const struct function *function, uint64_t address,
                   struct source_line *ret)
{
	struct image *real = real_of(image);
	struct question question = { QUESTION_LINE, .function = function, .address = address };
	struct answer answer = { real && real->locate(real, function, address, ret), .line = ret };

	return exchange(image, question, &answer);
}

static bool gauge_loop(struct image *image, const struct code_loop *loop, struct loop_gauge *ret)
{
	struct image *real = real_of(image);
	struct question question = { QUESTION_GAUGE_LOOP, .function = loop->function,
		                     .address = loop->head };
	struct answer answer = { real && real->gauge_loop(real, loop, ret), .gauge = ret };

	return exchange(image, question, &answer);
}

static bool gauge_mpi(struct image *image, struct mpi_library *ret)
{
	struct image *real = real_of(image);
	struct answer answer = { real && real->gauge_mpi(real, ret), .mpi = ret };

	return exchange(image, (struct question){ .kind = QUESTION_GAUGE_MPI }, &answer);
}

static bool gauge_allocator(struct image *image, struct allocator *ret)
{
	struct image *real = real_of(image);
	struct answer answer = { real && real->gauge_allocator(real, ret), .allocator = ret };

	return exchange(image, (struct question){ .kind = QUESTION_GAUGE_ALLOCATOR }, &answer);
}

static const struct image questions = {
	.area_at = area_at,
	.loops_at = loops_at,
	.marker_named = marker_named,
	.holds = holds,
	.progress = progress,
	.locate = locate,
	.gauge_loop = gauge_loop,
	.gauge_mpi = gauge_mpi,
	.gauge_allocator = gauge_allocator,
};

void tape_images_init(struct tape_images *images, tape_exchange *exchanger, void *context)
{
	*images = (struct tape_images){
		.exchange = exchanger,
		.context = context,
		.by_pid = MAP_OF(struct tape_image *),
	};
}

void tape_images_done(struct tape_images *images)
{
	MAP_FOREACH(struct tape_image *, image, &images->by_pid)
		free(*image);
	map_done(&images->by_pid);
	free(TAKE_PTR(images->retired));
}

int tape_images_change(struct tape_images *images, pid_t pid, enum process_state state,
                       struct image *real, struct image **ret)
{
	struct tape_image **slot = map_find(&images->by_pid, pid), *image;

	free(images->retired);
	images->retired = slot ? *slot : NULL;
	map_remove(&images->by_pid, pid);
	if (state == PROCESS_EXIT) {
		*ret = NULL;
		return 0;
	}

	image = malloc(sizeof(*image));
	slot = image ? map_ensure(&images->by_pid, pid) : NULL;
	if (!slot) {
		free(image);
		return -ENOMEM;
	}
	*image = (struct tape_image){ questions, real, images, ++images->n_begun };
	*slot = image;
	*ret = &image->image;
	return 0;
}
