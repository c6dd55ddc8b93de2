/* SPDX-License-Identifier: MIT */
#include "target/python/python.h"
#include "target/python/build.h"
#include "target/python/held.h"
#include "target/python/progress.h"
#include "target/python/search.h"
#include "target/python/weave.h"
#include "target/role.h"
#include "target/space.h"
#include "util/clock.h"

/* A guide can lose its place to another process's, and is then offered again. */
#define GUIDE_INTERVAL_NS NS_PER_S

/* Without BPF a thread is read at each drain, but no more often than this. */
#define READING_INTERVAL_NS (50 * NS_PER_MS)

#define STATES_MAX 2000 /* as many as one question may read */

/* Stacks without guard pages may share a mapping. */
#define THREAD_STACK_USED_MAX MIB

struct readings {
	struct py_reading last;
	uint64_t last_ns;
	struct py_frames held; /* from then until the last reading */
	uint64_t since_ns;
};

struct thread {
	uint64_t id; /* these two are as its last sample had them */
	uint64_t sp;
	struct readings *readings;
};

struct python {
	struct py_memory memory;
	struct space *space;
	const struct module *module;
	bool readable; /* else `interpreter` is unused, and `hindrance` says why */
	enum hindrance hindrance;
	struct py_interpreter interpreter;
	uint64_t guided_ns;
	struct map threads;      /* by tid */
	struct py_state *states; /* as of the latest look at all threads */
	size_t n_states;
	uint64_t listed_ns;
};

static bool read_memory(struct py_memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct python *python = CONTAINER_OF(memory, struct python, memory);

	return space_read(python->space, address, buffer, size) == (ssize_t)size;
}

static void forget_threads(struct python *python)
{
	MAP_FOREACH(struct thread, thread, &python->threads)
		free(thread->readings);
	map_done(&python->threads);
}

void python_free(struct python *python)
{
	if (!python)
		return;

	forget_threads(python);
	py_interpreter_done(&python->interpreter);
	free(python->states);
	free(python);
}

static struct python *python_new(struct space *space, const struct module *module,
                                 const struct py_build *build)
{
	const struct py_layout *layout = py_layout_find(build->minor, build->free_threaded);
	struct python *python = calloc(1, sizeof(*python));
	uint64_t runtime = module->bias + build->runtime, word;

	if (!python)
		return NULL;

	python->memory.read = read_memory;
	python->space = space;
	python->module = module;
	python->threads = MAP_OF(struct thread);
	python->hindrance = HINDRANCE_PYTHON_VERSION;
	if (!layout || !build->released)
		return python;

	python->hindrance = HINDRANCE_PYTHON_MEMORY;
	python->readable =
		read_memory(&python->memory, runtime, &word, sizeof(word)) &&
		py_interpreter_init(&python->interpreter, &python->memory, layout, runtime);
	return python;
}

/* Looks in each file once, when its code is first met. */
static void find(struct space *space)
{
	struct py_build build;

	while (!space->python && space->reader && space->n_searched < space->n_modules) {
		const struct module *module = space->modules[space->n_searched++];

		if (module->binary && py_build_find(module->binary, &build))
			space->python = python_new(space, module, &build);
	}
}

/* NULL unless its frames can be read. */
static struct py_interpreter *begin(struct space *space)
{
	find(space);
	if (!space->python || !space->python->readable)
		return NULL;

	py_interpreter_begin(&space->python->interpreter);
	return &space->python->interpreter;
}

/* In 3.10 and 3.11 the anchors are a list of their own, which lies in the copy of the stack. */
static void add_anchors(const struct py_layout *layout, const struct record_sample *raw,
                        struct py_frames *frames)
{
	uint64_t anchor = raw->chain->anchor;

	FOREACH(frame, frames->frames, frames->n) {
		uint64_t at = anchor + layout->cframe.previous - raw->registers[RECORD_REGISTER_SP];

		if (!frame->entry)
			continue;
		frame->anchor = anchor;
		if (at >= raw->stack_size || raw->stack_size - at < PY_WORD)
			return;
		anchor = py_word_at(raw->stack, at);
	}
}

static void offer_guide(struct python *python, uint64_t time_ns)
{
	struct target_reader *reader = python->space->reader;

	if (!reader->guide ||
	    (python->guided_ns && time_ns < python->guided_ns + GUIDE_INTERVAL_NS))
		return;
	python->guided_ns = time_ns;
	reader->guide(reader, python->space->pid, &python->interpreter.guide);
}

static struct py_identity identify(struct python *python, pid_t tid)
{
	const struct thread *thread = map_find(&python->threads, tid);
	struct image *image = &python->space->image;
	struct py_identity identity = { .id = thread ? thread->id : 0 };
	struct area stack;

	identity.first = tid == python->space->pid;
	if (!identity.id && !identity.first && thread &&
	    image->area_at(image, thread->sp, &stack)) {
		identity.sp = thread->sp;
		identity.stack_end = stack.end;
	}
	return identity;
}

/* NULL where no frame is known to have held at that time. */
static const struct py_frames *frames_held(struct python *python, struct thread *thread, pid_t tid,
                                           uint64_t time_ns)
{
	struct readings *readings = thread->readings ?: calloc(1, sizeof(*readings));
	struct py_identity identity;
	struct py_reading reading;

	thread->readings = readings;
	if (!readings)
		return NULL;

	if (time_ns > readings->last_ns &&
	    clock_ns(CLOCK_MONOTONIC) >= readings->last_ns + READING_INTERVAL_NS) {
		identity = identify(python, tid);
		py_reading_take(&python->interpreter, &identity, &reading);
		py_reading_compare(&python->interpreter.codes, &readings->last, &reading,
		                   &readings->held);
		readings->since_ns = readings->last_ns;
		readings->last = reading;
		readings->last_ns = clock_ns(CLOCK_MONOTONIC);
	}
	return time_ns > readings->since_ns && time_ns <= readings->last_ns && readings->held.n > 0
	               ? &readings->held
	               : NULL;
}

/* Its functions are static, so a stripped interpreter has no names for them. */
static void name_collector(struct stack *stack)
{
	size_t n = 0;

	while (n < stack->depth && !stack->frames[n].function->interpreted)
		n++;
	if (n == 0 && stack->depth == STACK_FRAMES_MAX)
		return;

	memmove(stack->frames + 1, stack->frames + n, (stack->depth - n) * sizeof(*stack->frames));
	stack->frames[0] = (struct frame){ &collector_code, 0, stack->frames[0].sp };
	stack->depth += 1 - n;
	stack->copied = less_by(stack->copied, n) + 1;
}

void python_resolve(struct space *space, const struct record *record, struct sample *sample,
                    struct stack *stack)
{
	struct py_interpreter *interpreter = begin(space);
	const struct record_sample *raw = &record->sample;
	struct python *python = space->python;
	const struct py_frames *held;
	struct py_frames frames;
	struct thread *thread;

	if (!interpreter)
		return;
	sample->interpreting = !sample->kernel && python_answers_for(space, sample->function);
	if (!raw->registers)
		return;
	if (python->threads.count >= CHAIN_THREADS_MAX)
		forget_threads(python);
	thread = map_ensure(&python->threads, record->tid);
	if (!thread)
		return;

	thread->sp = raw->registers[RECORD_REGISTER_SP];
	if (!raw->chain || raw->chain->interpreter != interpreter->guide.interpreter) {
		offer_guide(python, record->time_ns);
		held = stack ? frames_held(python, thread, record->tid, record->time_ns) : NULL;
		if (held)
			py_weave(held, stack);
		return;
	}

	thread->id = raw->chain->thread_id;
	sample->collecting |= raw->chain->collecting && sample->interpreting;
	free(TAKE_PTR(thread->readings));
	py_frames_of_chain(&interpreter->codes, raw->chain, &frames);
	if (frames.n == 0)
		return;

	sample->interpreted = py_frame_function(frames.frames);
	if (!stack)
		return;
	if (interpreter->heap.layout->thread.cframe)
		add_anchors(interpreter->heap.layout, raw, &frames);
	py_weave(&frames, stack);
	if (sample->collecting)
		name_collector(stack);
}

static void list_states(struct python *python, uint64_t time_ns)
{
	struct py_interpreter *interpreter = &python->interpreter;

	python->states = python->states ?: malloc(STATES_MAX * sizeof(*python->states));
	python->n_states = py_states_list(&interpreter->heap, &interpreter->guide, python->states,
	                                  python->states ? STATES_MAX : 0);
	python->listed_ns = time_ns;
	py_interpreter_begin(interpreter);
}

void python_inspect(struct space *space, const struct record *record, struct stack *stack)
{
	struct py_interpreter *interpreter = begin(space);
	struct py_identity identity = { .first = record->tid == record->pid,
		                        .sp = record->thread.sp };
	struct python *python = space->python;
	struct py_frames frames;
	struct area area;

	if (!interpreter)
		return;

	offer_guide(python, record->time_ns);
	if (python->listed_ns != record->time_ns)
		list_states(python, record->time_ns);
	if (space->image.area_at(&space->image, identity.sp, &area))
		identity.stack_end = MIN(area.end, identity.sp + THREAD_STACK_USED_MAX);
	identity.state = py_states_find(python->states, python->n_states, &identity);
	if (identity.state &&
	    py_frames_read(&interpreter->codes, &interpreter->guide, &identity, &frames))
		py_weave(&frames, stack);
}

bool python_is_hindered(const struct space *space, enum hindrance *ret)
{
	if (!space->python || space->python->readable)
		return false;
	*ret = space->python->hindrance;
	return true;
}

/* A program that has the interpreter linked into it has loops of its own in the same file. */
bool python_answers_for(struct space *space, const struct function *function)
{
	const char *file, *name = function->name;

	if (function->interpreted)
		return true;
	find(space);
	if (!space->python || function->library != space->python->module->rest.library)
		return false;

	file = space->python->module->rest.name;
	return strncmp(file, "python", strlen("python")) == 0 ||
	       strncmp(file, "libpython", strlen("libpython")) == 0 ||
	       strncmp(name + (*name == '_'), "Py", strlen("Py")) == 0 || py_is_evaluator(function);
}

size_t python_loops_at(struct space *space, const struct function *function, uint64_t address,
                       struct code_loop *ret, size_t max)
{
	return function->interpreted ? py_loops_at(begin(space), function, address, ret, max) : 0;
}

bool python_holds(struct space *space, const struct code_loop *loop)
{
	return py_holds(begin(space), loop);
}

bool python_marker_named(struct space *space, const char *name, struct code_loop *ret)
{
	struct py_interpreter *interpreter = begin(space);
	struct py_identity first = { .first = true };

	return interpreter && py_marker_named(interpreter, &first, name, ret);
}

enum py_place python_place(struct space *space, pid_t tid, const struct code_loop *loop,
                           struct progress *ret)
{
	struct py_identity thread = identify(space->python, tid);

	return py_progress(begin(space), &thread, loop, ret);
}

bool python_locate(struct space *space, const struct function *function, uint64_t address,
                   struct source_line *ret)
{
	return py_locate(begin(space), function, address, ret);
}
