/* SPDX-License-Identifier: MIT */

/*
 * A `for` keeps its iterator on the frame's value stack. Wrappers are followed down to something
 * that counts, and a generator counts by the loop that it yields from. No header declares most
 * iterators, but their members have been the same, and in the same order, in all versions.
 */

#include "target/python/count.h"
#include "target/python/dict.h"
#include "target/python/loops.h"
#include "target/python/value.h"

#define WRAPPERS_MAX 8
#define ZIPPED_MAX 8

/* Between two iterators lie at most the slots of a few `with` blocks and exception handlers. */
#define SLOTS_SKIPPED_MAX 16

/* From 3.15 a list or a tuple stands on the stack itself, and after it an index with this tag. */
#define INTEGER_TAG 3
#define TAG_BITS 2

/* An iterator, and the expression that it was made from, which may be PY_NONE. */
struct source {
	uint64_t object;
	uint64_t index; /* tagged, or 0 */
	const struct py_frame *frame;
	uint32_t expression;
};

static bool count_source(struct py_interpreter *interpreter, struct source source,
                         struct py_count *ret);

/* A `for` that never repeats is no loop, but holds its slot all the same. */
static bool encloses(const struct py_bytecode *bytecode, uint32_t outer, uint32_t inner)
{
	const struct py_op *ops = bytecode->ops;

	if (ops[outer].flow != PY_FLOW_FOR || ops[outer].argument <= inner)
		return false;
	FOREACH(op, ops, outer)
		if (py_op_jumps(op) && op->argument > outer && op->argument <= inner)
			return false;
	return true;
}

/* The top of a running frame's stack is not saved, and stale pointers lie above it. */
static bool find_source(struct py_heap *heap, const struct py_frame *frame, uint32_t head,
                        struct source *ret)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	uint64_t base =
		frame->address + heap->layout->frame.slots + bytecode->n_variables * PY_WORD;
	size_t width = heap->layout->minor >= 15 ? 2 : 1, slot = 0;
	uint64_t words[2] = { 0 };

	for (uint32_t i = 0; i <= head; i++) {
		if (i < head && !encloses(bytecode, i, head))
			continue;

		/* A generator expression's first iterator is older than its handler. */
		if (i > 0 && bytecode->ops[i - 1].role != PY_ROLE_RESUME)
			slot = MAX(slot, bytecode->ops[i].depth);
		for (size_t last = slot + SLOTS_SKIPPED_MAX;; slot++) {
			if (slot > last ||
			    !py_read(heap, base + slot * PY_WORD, words, width * PY_WORD))
				return false;
			if ((words[1] & INTEGER_TAG) == INTEGER_TAG ||
			    py_kind(heap, chain_untag(words[0])) >= PY_OTHER_ITERATOR)
				break;
		}
		slot += width;
	}

	*ret = (struct source){ chain_untag(words[0]), 0, frame, PY_NONE };
	if ((words[1] & INTEGER_TAG) == INTEGER_TAG)
		ret->index = words[1];
	while (head > 0 && bytecode->ops[head - 1].role == PY_ROLE_ITERATE)
		ret->expression = py_expression_operand(bytecode, --head, 0);
	return true;
}

/* A positional argument of the call that made an iterator, or PY_NONE. */
static uint32_t argument_of(const struct source *source, uint32_t position)
{
	const struct py_bytecode *bytecode;
	const struct py_op *call;

	if (source->expression == PY_NONE)
		return PY_NONE;

	bytecode = source->frame->code->bytecode;
	call = &bytecode->ops[source->expression];
	if ((call->role != PY_ROLE_CALL && call->role != PY_ROLE_CALL_WITH_KEYWORDS) ||
	    position >= call->argument)
		return PY_NONE;
	return py_expression_operand(bytecode, source->expression,
	                             call->argument - position - (call->role == PY_ROLE_CALL));
}

static struct source wrapped(const struct source *source, uint64_t object, uint32_t position)
{
	return (struct source){ object, 0, source->frame, argument_of(source, position) };
}

/* What an expression came to before the loop, as far as can be told now. */
static struct py_value earlier_value(struct py_heap *heap, const struct source *source,
                                     uint32_t expression)
{
	const struct py_bytecode *bytecode;
	uint32_t head = source->expression;

	if (expression == PY_NONE)
		return (struct py_value){ 0 };

	bytecode = source->frame->code->bytecode;
	while (bytecode->ops[head].flow != PY_FLOW_FOR)
		head++;
	if (bytecode->ops[head].loop == PY_NONE ||
	    !py_expression_is_steady(bytecode, expression, bytecode->ops[head].loop))
		return (struct py_value){ 0 };
	return py_evaluate(heap, source->frame, expression);
}

/* Where a call of `name` has its start in an argument, or else none and so starts at 0. */
static bool find_start(struct py_heap *heap, const struct source *source, const char *name,
                       uint32_t n_without, uint32_t position, int64_t *ret)
{
	struct py_value start;

	if (source->expression == PY_NONE ||
	    !py_expression_calls(heap, source->frame->code, source->expression, name))
		return false;

	*ret = 0;
	if (source->frame->code->bytecode->ops[source->expression].argument == n_without)
		return true;
	start = earlier_value(heap, source, argument_of(source, position));
	if (!start.is_integer || start.number > PY_COUNT_MAX || -start.number > PY_COUNT_MAX)
		return false;
	*ret = (int64_t)start.number;
	return true;
}

static bool count_steps(int64_t value, int64_t start, int64_t step, uint64_t *ret)
{
	int64_t distance;

	if (step == 0 || __builtin_sub_overflow(value, start, &distance) || distance == INT64_MIN ||
	    distance / step < 0)
		return false;
	*ret = distance / step;
	return true;
}

/* From 3.12 it keeps only its next value, its step and the rounds left. */
static bool count_range(struct py_heap *heap, const struct source *source, const uint64_t *words,
                        struct py_count *ret)
{
	uint64_t range;
	int64_t start = 0;

	if (heap->layout->minor <= 11) {
		*ret = (struct py_count){ .begun = words[0], .total = words[3] };
		return true;
	}

	if (!find_start(heap, source, "range", 1, 0, &start)) {
		range = earlier_value(heap, source, source->expression).object;
		start = 0;
		ret->from_zero =
			py_kind(heap, range) != PY_RANGE ||
			!py_integer(heap, py_word(heap, range, heap->layout->object.body), &start);
	}
	if ((ret->from_zero && (int64_t)words[1] < 0) ||
	    !count_steps((int64_t)words[0], start, (int64_t)words[1], &ret->begun))
		return false;
	ret->total = ret->begun + words[2];
	return true;
}

static bool count_enumerate(struct py_interpreter *interpreter, const struct source *source,
                            const uint64_t *words, struct py_count *ret)
{
	int64_t start = 0;

	if (count_source(interpreter, wrapped(source, words[1], 0), ret))
		return true;

	*ret = (struct py_count){ 0 };
	ret->from_zero = !find_start(&interpreter->heap, source, "enumerate", 1, 1, &start);
	return count_steps((int64_t)words[0], start, 1, &ret->begun);
}

/* One iterator may be zipped with itself, to take its items in groups. */
static bool count_zipped(struct py_interpreter *interpreter, struct source source,
                         const uint64_t *items, size_t n, struct py_count *ret)
{
	size_t copies = 0;

	FOREACH(item, items, n)
		copies += *item == source.object;
	if (copies == 0 || !count_source(interpreter, source, ret))
		return false;
	ret->begun /= copies;
	ret->total /= copies;
	return true;
}

/* Numbers its rounds as another count of them does, and keeps those that are left. */
static void renumber(struct py_count *count, uint64_t begun)
{
	if (count->total > 0)
		count->total = less_by(count->total, count->begun) + begun;
	count->begun = begun;
	count->from_zero = false;
}

/* Of two iterators that advance together. */
static struct py_count shorter(struct py_count a, struct py_count b)
{
	if (a.from_zero && !b.from_zero)
		renumber(&a, b.begun);
	else if (b.from_zero)
		renumber(&b, a.begun);
	a.total = a.total && b.total ? MIN(a.total, b.total) : a.total + b.total;
	return a;
}

/* It ends with its shortest, so where a length is unknown the others give only a limit. */
static bool count_zip(struct py_interpreter *interpreter, const struct source *source,
                      uint64_t tuple, uint32_t first_argument, struct py_count *ret)
{
	size_t n = 0;
	CLEANUP(freep) uint64_t *items = py_tuple(&interpreter->heap, tuple, UINT16_MAX, &n);
	bool counted = false, limit = false;

	for (size_t i = 0, tried = 0; i < n; i++) {
		struct py_count count;

		if (i > 0 && items[i] == items[i - 1])
			continue;
		if (++tried > ZIPPED_MAX ||
		    !count_zipped(interpreter, wrapped(source, items[i], first_argument + i), items,
		                  n, &count)) {
			limit = true;
			continue;
		}

		limit |= count.limit ||
		         (count.total == 0 && py_kind(&interpreter->heap, items[i]) != PY_COUNT);
		*ret = counted ? shorter(*ret, count) : count;
		counted = true;
	}
	ret->limit = limit;
	return counted;
}

static bool generator_has_ended(struct py_heap *heap, uint64_t generator)
{
	const struct py_layout *layout = heap->layout;

	if (layout->minor <= 10)
		return py_word(heap, generator, layout->generator.frame) == 0;
	return (uint8_t)py_word(heap, generator, layout->generator.state) ==
	       layout->generator.ended;
}

static bool read_generator(struct py_interpreter *interpreter, uint64_t generator,
                           struct py_frame *ret)
{
	struct py_heap *heap = &interpreter->heap;
	uint64_t frame = generator + heap->layout->generator.frame;

	if (py_kind(heap, generator) != PY_GENERATOR || generator_has_ended(heap, generator))
		return false;
	if (heap->layout->minor <= 10)
		frame = py_word(heap, frame, 0);
	return py_frame_read(&interpreter->codes, &interpreter->guide, frame, ret) &&
	       py_code_bytecode(&interpreter->codes, ret->code);
}

/* The one `yield` of a loop, where a `return` parts it from any other in the function. */
static uint32_t find_only_yield(const struct py_bytecode *bytecode, uint32_t loop)
{
	uint32_t found = PY_NONE;
	bool other = false, parted = false;

	for (uint32_t i = 0; i < bytecode->n_ops; i++) {
		const struct py_op *op = &bytecode->ops[i];
		bool within = py_bytecode_in_loop(bytecode, i, loop);

		if (op->flow == PY_FLOW_RETURN) {
			other = false;
			parted = found != PY_NONE && i > bytecode->loops[loop].last;
		}
		if (op->role != PY_ROLE_YIELD && op->role != PY_ROLE_YIELD_FROM)
			continue;
		if (within ? other || found != PY_NONE || op->role != PY_ROLE_YIELD ||
		                     (i > 0 && op[-1].flow == PY_FLOW_SEND)
		           : found != PY_NONE && !parted)
			return PY_NONE;
		other = !within;
		found = within ? i : found;
	}
	return found;
}

static bool count_yields(struct py_interpreter *interpreter, const struct py_frame *frame,
                         struct py_count *ret)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	uint32_t at = py_frame_index(frame), loops[PY_LOOP_DEPTH_MAX], yield;
	struct py_count outer = { .begun = 1, .total = 1 };
	size_t n;

	if (py_loops_around(bytecode, at, loops) == 0)
		return false;
	yield = find_only_yield(bytecode, loops[0]);
	n = yield != PY_NONE ? py_loops_around(bytecode, yield, loops) : 0;
	if (n == 0 || !py_bytecode_in_loop(bytecode, at, loops[n - 1]))
		return false;

	for (size_t i = 0; i < n; i++) {
		uint32_t next = i + 1 < n ? py_loop_entry(bytecode, loops[i + 1]) : yield;

		if (!py_loops_always_run(bytecode, loops[i], next) ||
		    !py_count_loop(interpreter, frame, loops[i], ret) ||
		    (i > 0 && (ret->limit || ret->from_zero)) || !py_count_multiply(ret, &outer))
			return false;
		ret->from_zero |= outer.from_zero;
		outer = *ret;
	}
	if (at >= bytecode->loops[loops[n - 1]].marker && at < yield)
		ret->begun = less_by(ret->begun, 1);
	return true;
}

/* The handler of the `yield` itself lies above the iterator, so the search starts before that. */
static bool count_yield_from(struct py_interpreter *interpreter, const struct py_frame *frame,
                             struct py_count *ret)
{
	struct source source;
	uint32_t at = py_frame_index(frame);

	at -= at > 0 && frame->code->bytecode->ops[at - 1].flow == PY_FLOW_SEND;
	return find_source(&interpreter->heap, frame, at, &source) &&
	       count_source(interpreter, source, ret);
}

static bool read_positive(struct py_heap *heap, uint64_t object, uint64_t *ret)
{
	int64_t value;

	if (!py_integer(heap, object, &value) || value <= 0)
		return false;
	*ret = value;
	return true;
}

/* A progress bar may have been told a total that its iterable does not have. It is only a claim. */
static bool count_generator(struct py_interpreter *interpreter, uint64_t generator,
                            struct py_count *ret)
{
	struct py_heap *heap = &interpreter->heap;
	struct py_frame frame;
	int64_t done;
	bool counted;

	if (!read_generator(interpreter, generator, &frame))
		return false;
	if (!strstr(frame.code->function.library, "/tqdm/std.py"))
		return count_yields(interpreter, &frame, ret);

	counted = count_yields(interpreter, &frame, ret);
	if (!counted && !py_local_named(heap, &frame, "n")) /* the bar is disabled */
		counted = count_yield_from(interpreter, &frame, ret);
	if (!counted)
		*ret = (struct py_count){ .from_zero = true };
	if (ret->from_zero && py_integer(heap, py_local_named(heap, &frame, "n"), &done) &&
	    done >= 0)
		renumber(ret, done + 1);
	else if (!counted)
		return false;
	if (ret->total == 0)
		ret->limit |= read_positive(
			heap,
			py_attribute_named(heap, py_local_named(heap, &frame, "self"), "total"),
			&ret->total);
	return true;
}

/* How many indices one of PyTorch's samplers gives. Their __len__ cannot be called from here. */
static uint64_t size_sampler(struct py_interpreter *interpreter, uint64_t sampler,
                             uint64_t iterator)
{
	struct py_heap *heap = &interpreter->heap;
	struct py_count count = { 0 };
	struct py_frame frame;

	if (count_source(interpreter, (struct source){ iterator, 0, NULL, PY_NONE }, &count))
		return count.limit ? 0 : count.total;

	count.total = 0;
	if (!read_positive(heap, py_attribute_named(heap, sampler, "num_samples"), &count.total) &&
	    !read_positive(heap, py_attribute_named(heap, sampler, "_num_samples"), &count.total) &&
	    py_attribute_named(heap, sampler, "replacement") &&
	    read_generator(interpreter, iterator, &frame))
		read_positive(heap, py_local_named(heap, &frame, "n"), &count.total);
	return count.total;
}

static uint64_t size_batches(struct py_interpreter *interpreter, uint64_t batcher,
                             uint64_t iterator)
{
	struct py_heap *heap = &interpreter->heap;
	uint64_t sampler = py_attribute_named(heap, batcher, "sampler"), size, n_samples;
	struct source source = { 0 };
	struct py_frame frame;
	uint32_t loop;
	int64_t drop;

	if (!sampler ||
	    !read_positive(heap, py_attribute_named(heap, batcher, "batch_size"), &size))
		return size_sampler(interpreter, batcher, iterator);
	if (!read_generator(interpreter, iterator, &frame) ||
	    !strstr(frame.code->function.library, "/torch/") ||
	    !py_integer(heap, py_attribute_named(heap, batcher, "drop_last"), &drop))
		return 0;

	source.object = py_local_named(heap, &frame, "sampler_iter");
	loop = frame.code->bytecode->ops[py_frame_index(&frame)].loop;
	if (!source.object && loop != PY_NONE)
		find_source(heap, &frame, frame.code->bytecode->loops[loop].head, &source);
	n_samples = size_sampler(interpreter, sampler, source.object);
	return (n_samples + (drop ? 0 : size - 1)) / size;
}

/* PyTorch's DataLoader. With workers, its sampler runs ahead, and so ends first. */
static bool count_loader(struct py_interpreter *interpreter, uint64_t loader, struct py_count *ret)
{
	struct py_heap *heap = &interpreter->heap;
	uint64_t iterator;

	if (!read_positive(heap, py_attribute_named(heap, loader, "_num_yielded"), &ret->begun))
		return false;

	iterator = py_attribute_named(heap, loader, "_sampler_iter");
	if (py_kind(heap, iterator) == PY_GENERATOR && generator_has_ended(heap, iterator))
		read_positive(heap, py_attribute_named(heap, loader, "_send_idx"), &ret->total);
	else
		ret->total = size_batches(
			interpreter, py_attribute_named(heap, loader, "_index_sampler"), iterator);
	return true;
}

static bool count_by_kind(struct py_interpreter *interpreter, const struct source *source,
                          struct py_count *ret)
{
	struct py_heap *heap = &interpreter->heap;
	uint64_t words[5];
	int64_t start = 0;

	if (!py_body(heap, source->object, words, ELEMENTSOF(words)))
		return false;

	switch (py_kind(heap, source->object)) {
	case PY_RANGE_ITERATOR:
		return count_range(heap, source, words, ret);
	case PY_SEQUENCE_ITERATOR: /* its index and its sequence */
		ret->begun = words[0];
		py_length(heap, words[1], &ret->total);
		return words[1] != 0;
	case PY_REVERSE_ITERATOR:
		if (!py_length(heap, words[1], &ret->total))
			return false;
		ret->begun = ret->total - words[0] - 1;
		return true;
	case PY_DICT_ITERATOR: /* its dictionary, that one's size, and last the rounds left */
		*ret = (struct py_count){ .begun = words[1] - words[4], .total = words[1] };
		return true;
	case PY_SET_ITERATOR:
		*ret = (struct py_count){ .begun = words[1] - words[3], .total = words[1] };
		return true;
	case PY_COUNT: /* its next value, which is a Python object unless its step is 1 */
		ret->from_zero = !find_start(heap, source, "count", 0, 0, &start);
		return words[1] == 0 && count_steps((int64_t)words[0], start, 1, &ret->begun);
	case PY_ENUMERATE:
		return count_enumerate(interpreter, source, words, ret);
	case PY_ZIP:
		return count_zip(interpreter, source, words[1], 0, ret);
	case PY_MAP:
		return count_zip(interpreter, source, words[0], 1, ret);
	case PY_GENERATOR:
		return count_generator(interpreter, source->object, ret);
	case PY_OTHER_ITERATOR:
		return count_loader(interpreter, source->object, ret);
	default:
		return false;
	}
}

static bool count_source(struct py_interpreter *interpreter, struct source source,
                         struct py_count *ret)
{
	bool counted;

	*ret = (struct py_count){ .begun = source.index >> TAG_BITS };
	if (source.index)
		return py_length(&interpreter->heap, source.object, &ret->total);
	if (interpreter->wrappers >= WRAPPERS_MAX)
		return false;

	interpreter->wrappers++;
	counted = count_by_kind(interpreter, &source, ret);
	interpreter->wrappers--;
	return counted && ret->begun <= PY_COUNT_MAX;
}

bool py_count_for(struct py_interpreter *interpreter, const struct py_frame *frame, uint32_t loop,
                  struct py_count *ret)
{
	struct source source;

	return find_source(&interpreter->heap, frame, frame->code->bytecode->loops[loop].head,
	                   &source) &&
	       count_source(interpreter, source, ret);
}
