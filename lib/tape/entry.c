/* SPDX-License-Identifier: MIT */
/*
 * The format of a recording. To record a new member, add a line with the next tag to its struct's
 * function: older recordings give 0 for it. Never reuse a tag or change its meaning, and add to an
 * enum only at its end.
 *
 * Users pass recordings on, so registers, stack bytes and other contents of memory stay out.
 */

#include "tape/entry.h"
#include <assert.h>

#define NUMBER(tag, member) \
	((member) = coder_number(&coder->bytes, tag, coder->bytes.out ? (member) : 0))
#define OFFSET(tag, member, base) ((member) = coder_offset(&coder->bytes, tag, member, base))
#define SIGNED(tag, member) OFFSET(tag, member, 0)
#define REAL(tag, member) ((member) = coder_real(&coder->bytes, tag, member))
#define TEXT(tag, member) ((member) = coder_text(&coder->bytes, tag, member))
#define CHARS(tag, member) coder_chars(&coder->bytes, tag, member, sizeof(member))
#define FUNCTION(tag, member) ((member) = code_reference(coder, tag, member))

/* A value from a later release reads as 0. `last` is pinned, so that none is inserted before it. */
#define ENUM(tag, member, last, its_value)                                    \
	({                                                                    \
		static_assert((last) == (its_value), "recordings hold this"); \
		(member) = code_enum(coder, tag, member, last);               \
	})

#define GROUP_IF(tag, present, code, pointer)                         \
	(coder_enter(&coder->bytes, tag, present)                     \
	         ? (code(coder, pointer), coder_leave(&coder->bytes)) \
	         : (void)0)
#define GROUP(tag, code, pointer) GROUP_IF(tag, true, code, pointer)
#define GIVEN(tag, code, pointer) ((pointer) ? GROUP(tag, code, pointer) : (void)0)

#define LIST_OF(tag, code, items, n, max)                                                 \
	({                                                                                \
		size_t n_ = (n);                                                          \
		for (size_t i_ = 0; coder_item(&coder->bytes, tag, i_, &n_, max); i_++) { \
			code(coder, &(items)[i_]);                                        \
			coder_leave(&coder->bytes);                                       \
		}                                                                         \
		(n) = n_;                                                                 \
	})
#define LIST(tag, code, array, n) LIST_OF(tag, code, array, n, ELEMENTSOF(array))

/* NOLINTBEGIN(*-narrowing-conversions): each member gets back what it held */

static uint64_t code_enum(struct entry_coder *coder, unsigned tag, uint64_t value, uint64_t last)
{
	uint64_t coded = coder_number(&coder->bytes, tag, value);

	return coder->bytes.out || coded <= last ? coded : 0;
}

static const struct function *code_reference(struct entry_coder *coder, unsigned tag,
                                             const struct function *function)
{
	if (!coder->bytes.out)
		return coder->function_of(coder, coder_number(&coder->bytes, tag, 0));
	coder_number(&coder->bytes, tag, coder->number_of(coder, function));
	return function;
}

static void require(struct entry_coder *coder, bool condition)
{
	coder->bytes.failed |= !condition;
}

/* Returns where a function starts, as a base for offsets. */
static uint64_t required_start(struct entry_coder *coder, const struct function *function)
{
	require(coder, function);
	return function ? function->start : 0;
}

static void code_name(struct entry_coder *coder, const char **name)
{
	TEXT(1, *name);
	require(coder, *name);
}

static void code_param(struct entry_coder *coder, struct job_param *param)
{
	CHARS(1, param->name);
	CHARS(2, param->value);
}

static void code_options(struct entry_coder *coder, struct job_options *options)
{
	REAL(1, options->budget);
	NUMBER(2, options->no_markers);
	NUMBER(3, options->no_bpf);
	NUMBER(4, options->prefetch);
	NUMBER(5, options->hugepages);
	NUMBER(6, options->total);
	CHARS(7, options->marker);
	CHARS(8, options->code_source);
	CHARS(9, options->memory_source);
	CHARS(10, options->events);
	LIST(11, code_param, options->params, options->n_params);
	NUMBER(12, options->demote);
}

static void code_function(struct entry_coder *coder, struct function *function)
{
	NUMBER(1, function->code);
	NUMBER(2, function->start);
	OFFSET(3, function->end, function->start);
	TEXT(4, function->name);
	TEXT(5, function->library);
	NUMBER(6, function->named);
	ENUM(7, function->role, FUNCTION_DEVICE_WAIT, 5);
	NUMBER(8, function->interpreted);
	TEXT(9, function->debug_file);
	NUMBER(10, function->line);
	NUMBER(11, function->system);
}

static void code_access(struct entry_coder *coder, struct access *access)
{
	NUMBER(1, access->site);
	NUMBER(2, access->size);
	NUMBER(3, access->read);
	NUMBER(4, access->write);
	NUMBER(5, access->precise);
	ENUM(6, access->level, MEMORY_LEVEL_RAM, 4);
	ENUM(7, access->stride, ACCESS_STRIDE_COMPUTED, 3);
	NUMBER(8, access->base);
	OFFSET(9, access->address, access->base);
	NUMBER(10, access->latency_cycles);
}

static void code_mix(struct entry_coder *coder, struct instruction_mix *mix)
{
	NUMBER(1, mix->total);
	NUMBER(2, mix->scalar);
	NUMBER(3, mix->vector);
	NUMBER(4, mix->multiplies);
	NUMBER(5, mix->adds);
	NUMBER(6, mix->memory);
	NUMBER(7, mix->product);
}

static void code_branch(struct entry_coder *coder, uint16_t *branch)
{
	NUMBER(1, *branch);
}

static void code_count(struct entry_coder *coder, float *count)
{
	REAL(1, *count);
}

static void code_sample(struct entry_coder *coder, struct sample *sample)
{
	size_t n_counters = ELEMENTSOF(sample->counters);

	while (n_counters > 0 && sample->counters[n_counters - 1] == 0)
		n_counters--;

	NUMBER(1, sample->tid);
	NUMBER(2, sample->weight_ns);
	NUMBER(3, sample->kernel);
	NUMBER(4, sample->memory_only);
	NUMBER(5, sample->spinning);
	FUNCTION(6, sample->function);
	OFFSET(7, sample->ip, required_start(coder, sample->function));
	OFFSET(8, sample->code, sample->ip);
	GROUP(9, code_mix, &sample->mix);
	LIST(10, code_access, sample->accesses, sample->n_accesses);
	LIST(11, code_branch, sample->branches, sample->n_branches);
	LIST(12, code_count, sample->counters, n_counters);
	NUMBER(13, sample->asleep);
	FUNCTION(14, sample->interpreted);
	NUMBER(15, sample->inspected);
	NUMBER(16, sample->interpreting);
	NUMBER(17, sample->collecting);
	NUMBER(18, sample->subnormal);
	NUMBER(19, sample->for_device);
}

static void code_frame(struct entry_coder *coder, struct frame *frame)
{
	FUNCTION(1, frame->function);
	OFFSET(2, frame->ip, required_start(coder, frame->function));
	NUMBER(3, frame->sp);
}

static void code_stack(struct entry_coder *coder, struct stack *stack)
{
	LIST(1, code_frame, stack->frames, stack->depth);
	NUMBER(2, stack->complete);
	OFFSET(3, stack->copied, stack->depth);
	require(coder, stack->copied <= stack->depth);
}

/* The engine only counts these, and what they cost. */
static void code_record_sample(struct entry_coder *coder, struct record_sample *sample)
{
	NUMBER(1, sample->has_address);
	NUMBER(2, sample->n_branches);
	NUMBER(3, sample->period_ns);
	NUMBER(4, sample->stack_size);
}

static void code_mark(struct entry_coder *coder, struct record_mark *mark)
{
	NUMBER(1, mark->marker);
	NUMBER(2, mark->sp);
	NUMBER(3, mark->kind);
	NUMBER(4, mark->rounds);
	NUMBER(5, mark->reading.known);
	NUMBER(6, mark->reading.to_peer);
	NUMBER(7, mark->reading.in_world);
	NUMBER(8, mark->reading.peer);
	NUMBER(9, mark->reading.amount);
	NUMBER(10, mark->reading.outer_left);
}

static void code_wait(struct entry_coder *coder, struct record_wait *wait)
{
	NUMBER(1, wait->blocked_ns);
	NUMBER(2, wait->runqueue_ns);
	NUMBER(3, wait->sp);
}

static void code_usage(struct entry_coder *coder, struct record_usage *usage)
{
	NUMBER(1, usage->has_thread);
	NUMBER(2, usage->user_ns);
	NUMBER(3, usage->system_ns);
	NUMBER(4, usage->runqueue_ns);
	NUMBER(5, usage->has_process);
	NUMBER(6, usage->cpu_ns);
	NUMBER(7, usage->minor_faults);
	NUMBER(8, usage->major_faults);
	NUMBER(9, usage->read_bytes);
	NUMBER(10, usage->write_bytes);
	NUMBER(11, usage->throttled_ns);
	NUMBER(12, usage->resident_bytes);
	NUMBER(13, usage->huge_bytes);
	REAL(14, usage->steal);
}

static void code_hold(struct entry_coder *coder, struct record_hold *hold)
{
	ENUM(1, hold->activity, ACTIVITY_FROZEN, 6);
	NUMBER(2, hold->earliest_ns);
}

static void code_affinity(struct entry_coder *coder, struct record_affinity *affinity)
{
	for (unsigned i = 0; i < ELEMENTSOF(affinity->words); i++)
		NUMBER(1 + i, affinity->words[i]);
}

static void code_task(struct entry_coder *coder, struct record_task *task)
{
	NUMBER(1, task->ppid);
	NUMBER(2, task->existing);
	TEXT(3, task->name);
}

static void code_brief(struct entry_coder *coder, struct record_brief *brief)
{
	NUMBER(1, brief->unsampled_ns);
}

static void code_hindrance(struct entry_coder *coder, enum hindrance *hindrance)
{
	NUMBER(1, *hindrance); /* the engine ignores one that it does not know */
}

static void code_fault(struct entry_coder *coder, struct record_fault *fault)
{
	ENUM(1, fault->fault, SOURCE_FAULT_ADDRESSES, 4);
	NUMBER(2, fault->through_bpf);
}

static void code_mmap(struct entry_coder *coder, struct record_mmap *mmap)
{
	NUMBER(1, mmap->start);
	OFFSET(2, mmap->end, mmap->start);
	NUMBER(3, mmap->offset);
	NUMBER(4, mmap->executable);
	TEXT(5, mmap->path);
}

static void code_gap(struct entry_coder *coder, struct event_gap *gap)
{
	ENUM(1, gap->reason, GAP_SLOW_READER, 3);
	NUMBER(2, gap->count);
}

/* The tag of a type's group says the type. Without a known one, the record is from a later release.
 */
#define VARIANT(tag, its_type, code, member)                               \
	if (coder_enter(&coder->bytes, tag, record->type == (its_type))) { \
		record->type = (its_type);                                 \
		code(coder, &record->member);                              \
		coder_leave(&coder->bytes);                                \
		return true;                                               \
	}

static void code_resident(struct entry_coder *coder, struct record_resident *resident)
{
	NUMBER(1, resident->first);
	NUMBER(2, resident->start);
	OFFSET(3, resident->end, resident->start);
	NUMBER(4, resident->bytes);
	NUMBER(5, resident->huge_bytes);
	NUMBER(6, resident->nodes);
}

static void code_read(struct entry_coder *coder, struct record_read *read)
{
	NUMBER(1, read->file);
	NUMBER(2, read->file_size);
	NUMBER(3, read->offset);
	NUMBER(4, read->bytes);
	NUMBER(5, read->earlier_bytes);
	TEXT(6, read->path);
}

static void code_footprint(struct entry_coder *coder, struct event_footprint *footprint)
{
	NUMBER(1, footprint->resident_bytes);
	NUMBER(2, footprint->anonymous_bytes);
	NUMBER(3, footprint->data_bytes);
	ENUM(4, footprint->limit, MEMORY_LIMIT_CGROUP, 2);
	NUMBER(5, footprint->headroom_bytes);
}

static void code_thread(struct entry_coder *coder, struct record_thread *thread)
{
	TEXT(1, thread->name);
	TEXT(2, thread->path);
	ENUM(3, thread->state, THREAD_STOPPED, 4);
	ENUM(4, thread->awaited, AWAITED_DISK, 11);
	NUMBER(5, thread->holder);
	NUMBER(6, thread->timed);
	NUMBER(7, thread->hidden);
	NUMBER(8, thread->age_ns);
	NUMBER(9, thread->cpu_ns);
	NUMBER(10, thread->io_bytes);
	NUMBER(11, thread->turns);
}

static void code_device(struct entry_coder *coder, struct record_device *device)
{
	ENUM(1, device->source, DEVICE_SOURCE_CPU, 3);
	ENUM(2, device->fault, DEVICE_FAULT_SILENT, 4);
	NUMBER(3, device->span_ns);
	NUMBER(4, device->busy_ns);
	NUMBER(5, device->memory_bytes);
}

static bool code_variant(struct entry_coder *coder, struct record *record)
{
	VARIANT(2, RECORD_SAMPLE, code_record_sample, sample)
	VARIANT(3, RECORD_MARK, code_mark, mark)
	VARIANT(4, RECORD_WAIT, code_wait, wait)
	VARIANT(5, RECORD_USAGE, code_usage, usage)
	VARIANT(6, RECORD_FORK, code_task, task)
	VARIANT(7, RECORD_EXEC, code_task, task)
	VARIANT(8, RECORD_EXIT, code_task, task)
	VARIANT(9, RECORD_MMAP, code_mmap, mmap)
	VARIANT(10, RECORD_GAP, code_gap, gap)
	VARIANT(11, RECORD_HOLD, code_hold, hold)
	VARIANT(12, RECORD_AFFINITY, code_affinity, affinity)
	VARIANT(13, RECORD_BRIEF, code_brief, brief)
	VARIANT(14, RECORD_HINDRANCE, code_hindrance, hindrance)
	VARIANT(15, RECORD_RESIDENT, code_resident, resident)
	VARIANT(16, RECORD_READ, code_read, read)
	VARIANT(17, RECORD_FOOTPRINT, code_footprint, footprint)
	VARIANT(18, RECORD_THREAD, code_thread, thread)
	VARIANT(19, RECORD_FAULT, code_fault, fault)
	VARIANT(20, RECORD_DEVICE, code_device, device)
	return false;
}

static void code_record(struct entry_coder *coder, struct tape_entry *entry)
{
	entry->record.time_ns = entry->time_ns;
	entry->record.pid = entry->pid;
	OFFSET(1, entry->record.tid, entry->pid);
	if (!code_variant(coder, &entry->record))
		entry->kind = 0;
}

static void code_advised(struct entry_coder *coder, struct advice_result *result)
{
	NUMBER(1, result->request.pid);
	ENUM(2, result->request.action, ACTION_KIND_DEMOTE, 3);
	NUMBER(3, result->request.region);
	NUMBER(4, result->request.start);
	NUMBER(5, result->request.end);
	NUMBER(6, result->bytes);
	SIGNED(7, result->error);
	NUMBER(8, result->request.undo);
	NUMBER(9, result->elapsed_ns);
}

static void code_costs(struct entry_coder *coder, struct costs *costs)
{
	REAL(1, costs->sample_ns);
	REAL(2, costs->stack_sample_ns);
	REAL(3, costs->hit_ns);
	NUMBER(4, costs->own_cpu_ns);
}

static void code_question(struct entry_coder *coder, struct question *question)
{
	NUMBER(1, question->kind);
	NUMBER(2, question->image);
	FUNCTION(3, question->function);
	NUMBER(4, question->subject);
	NUMBER(5, question->address);
}

static void code_area(struct entry_coder *coder, struct area *area)
{
	NUMBER(1, area->start);
	OFFSET(2, area->end, area->start);
	ENUM(3, area->backing, REGION_BACKING_FILE, 4);
	NUMBER(4, area->variable);
	TEXT(5, area->name);
}

static void code_loop(struct entry_coder *coder, struct code_loop *loop)
{
	NUMBER(1, loop->code);
	FUNCTION(2, loop->function);
	OFFSET(3, loop->head, required_start(coder, loop->function));
	OFFSET(4, loop->marker, loop->head);
	NUMBER(5, loop->bytecode);
	NUMBER(6, loop->epoch);
}

static void code_progress(struct entry_coder *coder, struct progress *progress)
{
	NUMBER(1, progress->time_ns);
	NUMBER(2, progress->rounds);
	NUMBER(3, progress->from_start);
	NUMBER(4, progress->total);
	NUMBER(5, progress->rounds_per_entry);
	NUMBER(6, progress->total_is_limit);
	NUMBER(7, progress->read_from_ns);
	OFFSET(8, progress->read_until_ns, progress->read_from_ns);
}

static void code_line(struct entry_coder *coder, struct source_line *line)
{
	TEXT(1, line->file);
	NUMBER(2, line->line);
}

static void code_address(struct entry_coder *coder, uint64_t *address)
{
	NUMBER(1, *address);
}

static void code_gauge(struct entry_coder *coder, struct loop_gauge *gauge)
{
	LIST(1, code_address, gauge->entries, gauge->n_entries);
	NUMBER(2, gauge->stack_bytes);
	REAL(3, gauge->round.instructions);
	REAL(4, gauge->round.flops);
	REAL(5, gauge->round.bytes);
	REAL(6, gauge->round.streamed_bytes);
	REAL(7, gauge->round.branches);
}

static void code_allocator(struct entry_coder *coder, struct allocator *allocator)
{
	LIST(1, code_address, allocator->entries, allocator->n_entries);
}

static void code_mpi_function(struct entry_coder *coder, struct mpi_function *function)
{
	code_name(coder, &function->name);
	NUMBER(2, function->address);
	ENUM(3, function->pattern, MESSAGE_PATTERN_OTHER, 10);
	NUMBER(4, function->imported);
}

static void code_mpi(struct entry_coder *coder, struct mpi_library *mpi)
{
	LIST(1, code_mpi_function, mpi->functions, mpi->n_functions);
	ENUM(2, mpi->kind, MPI_KIND_MPICH, 2);
}

static void code_answer(struct entry_coder *coder, struct answer *answer)
{
	SIGNED(1, answer->result);
	REAL(2, answer->rate_hz);
	NUMBER(3, answer->time_ns);
	GIVEN(4, code_area, answer->area);
	LIST_OF(5, code_loop, answer->loops, answer->n_loops,
	        answer->loops ? answer->max_loops : 0);
	GIVEN(6, code_progress, answer->progress);
	GIVEN(7, code_line, answer->line);
	GIVEN(8, code_gauge, answer->gauge);
	GIVEN(9, code_mpi, answer->mpi);
	GIVEN(10, code_allocator, answer->allocator);
}

void entry_code(struct entry_coder *coder, struct tape_entry *entry)
{
	require(coder, coder_enter(&coder->bytes, 1, true));
	ENUM(1, entry->kind, TAPE_ANSWER, 9);
	if (entry->kind != TAPE_FUNCTION)
		coder->time_ns = OFFSET(2, entry->time_ns, coder->time_ns);
	NUMBER(3, entry->pid);
	TEXT(4, entry->text);

	switch (entry->kind) {
	case TAPE_START:
		GROUP(5, code_options, &entry->options);
		LIST(6, code_name, entry->counter_names, entry->n_counters);
		break;
	case TAPE_SAMPLE:
		entry->sample.time_ns = entry->time_ns;
		GROUP(5, code_sample, &entry->sample);
		require(coder, entry->sample.function);
		GROUP_IF(6, entry->stack.depth > 0, code_stack, &entry->stack);
		break;
	case TAPE_RECORD:
		GROUP(5, code_record, entry);
		NUMBER(6, entry->address);
		break;
	case TAPE_ADVISED:
		GROUP(5, code_advised, &entry->advised);
		break;
	case TAPE_TICK:
		GROUP(5, code_costs, &entry->costs);
		break;
	case TAPE_FUNCTION:
		GROUP(5, code_function, &entry->function);
		require(coder, entry->function.name);
		break;
	case TAPE_ANSWER:
		GROUP(5, code_question, &entry->question);
		NUMBER(6, entry->repeat);
		GROUP(7, code_answer, &entry->answer);
		break;
	default:
		break;
	}
	coder_leave(&coder->bytes);
}

/* NOLINTEND(*-narrowing-conversions) */

uint64_t question_key(const struct question *question, uint64_t function_number)
{
	uint64_t asked = hash_pair(hash_pair(question->kind, question->image), function_number);

	return hash_pair(hash_pair(asked, question->subject), question->address);
}

struct question question_of_marker(enum question_kind kind, const struct marker_request *marker)
{
	return (struct question){ kind, .subject = marker->tid, .address = marker->address };
}

struct question question_of_advice(const struct advice_request *request)
{
	uint64_t subject = hash_pair(hash_pair(request->pid, request->action), request->end);

	return (struct question){ QUESTION_ADVICE, .subject = subject, .address = request->start };
}

bool question_is_fleeting(const struct question *question)
{
	return question->kind == QUESTION_PROGRESS || question->kind == QUESTION_EXTEND ||
	       question->kind == QUESTION_ADVICE;
}
