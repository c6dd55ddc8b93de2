/* SPDX-License-Identifier: MIT */
#include "target/python/python.h"
#include "target/python/build.h"
#include "target/python/interpreter.h"
#include "target/python/weave.h"
#include "target/space.h"
#include "util/clock.h"

/* A guide can lose its place to another process's, and is then offered again. */
#define GUIDE_INTERVAL_NS NS_PER_S

struct python {
	struct py_memory memory;
	struct space *space;
	const struct module *module;
	bool known; /* its version, without which `interpreter` is unused */
	struct py_interpreter interpreter;
	uint64_t guided_ns;
};

static bool read_memory(struct py_memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct python *python = CONTAINER_OF(memory, struct python, memory);

	return space_read(python->space, address, buffer, size) == (ssize_t)size;
}

void python_free(struct python *python)
{
	if (python)
		py_interpreter_done(&python->interpreter);
	free(python);
}

static struct python *python_new(struct space *space, const struct module *module,
                                 const struct py_build *build)
{
	const struct py_layout *layout = py_layout_find(build->minor, build->free_threaded);
	struct python *python = calloc(1, sizeof(*python));

	if (!python)
		return NULL;

	python->memory.read = read_memory;
	python->space = space;
	python->module = module;
	python->known = layout && build->released &&
	                py_interpreter_init(&python->interpreter, &python->memory, layout,
	                                    module->bias + build->runtime);
	return python;
}

/* Looks in each file once, when its code is first met. NULL unless its frames can be read. */
static struct py_interpreter *begin(struct space *space)
{
	struct py_build build;

	while (!space->python && space->reader && space->n_searched < space->n_modules) {
		const struct module *module = space->modules[space->n_searched++];

		if (module->binary && py_build_find(module->binary, &build))
			space->python = python_new(space, module, &build);
	}
	if (!space->python || !space->python->known)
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

void python_resolve(struct space *space, const struct record *record, struct sample *sample,
                    struct stack *stack)
{
	struct py_interpreter *interpreter = begin(space);
	const struct record_sample *raw = &record->sample;
	struct py_frames frames;

	if (!interpreter)
		return;
	if (!raw->chain || raw->chain->interpreter != interpreter->guide.interpreter) {
		offer_guide(space->python, record->time_ns);
		return;
	}

	py_frames_of_chain(&interpreter->codes, raw->chain, &frames);
	if (!stack || frames.n == 0)
		return;
	if (interpreter->heap.layout->thread.cframe)
		add_anchors(interpreter->heap.layout, raw, &frames);
	py_weave(&frames, stack);
}

/* A program that has the interpreter linked into it has loops of its own in the same file. */
bool python_answers_for(struct space *space, const struct function *function)
{
	const char *file, *name = function->name;

	if (function->interpreted)
		return true;
	if (!begin(space) || function->library != space->python->module->rest.library)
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

bool python_locate(struct space *space, const struct function *function, uint64_t address,
                   struct source_line *ret)
{
	return py_locate(begin(space), function, address, ret);
}
