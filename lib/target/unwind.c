/* SPDX-License-Identifier: MIT */

/*
 * Applies one cached rule a frame. A frame counts only if its return address follows a call
 * instruction and the stack pointer has risen by what that call pushed. Two kinds of step need more
 * proof than that:
 *
 * - Assembly and JIT code have no unwind tables, or empty ones that ignore their pushes. Their rule
 *   is inferred from the code.
 * - The sample's copy of the stack is short. What lies beyond is read from the process now, when
 *   those calls may have returned.
 *
 * From the first such step on, each call must be one that can lead to its callee. Frames that were
 * read late are kept only if they carry on to the thread's first function, and the others only if
 * they carry on as far as the copy goes.
 *
 * A blocked thread's stack holds still, so all of it is read from the process. But of its registers
 * only the stack pointer is known, and a frame that goes by the frame pointer has to be searched
 * for its return address.
 */

#include "target/unwind.h"
#include "target/calls.h"

/* Each read of the process costs about as much as copying this does. */
#define LATE_READ_SIZE (4 * KIB)

#define FRAME_SEARCHED_MAX (64 * KIB)

struct unwinder {
	struct space *space;
	const struct record_sample *sample;
	uint64_t values[FRAME_VALUES];
	register_set known;

	bool still;
	bool inferred;
	bool late;
	uint64_t late_start;
	size_t late_size;
	uint8_t *late_bytes;
};

static bool read_word(const uint8_t *bytes, size_t size, uint64_t offset, uint64_t *ret)
{
	if (offset > size || size - offset < sizeof(*ret))
		return false;

	memcpy(ret, bytes + offset, sizeof(*ret));
	return true;
}

static bool read_stack(struct unwinder *unwinder, uint64_t address, uint64_t *ret)
{
	const struct record_sample *sample = unwinder->sample;
	ssize_t n;

	if (read_word(sample->stack, sample->stack_size,
	              address - sample->registers[RECORD_REGISTER_SP], ret) ||
	    read_word(unwinder->late_bytes, unwinder->late_size, address - unwinder->late_start,
	              ret))
		return true;

	/* A frame's saved registers lie just below its return address, which is read first. */
	unwinder->late = !unwinder->still;
	unwinder->late_start = address - FRAME_SAVES_MAX * sizeof(*ret);
	n = space_read(unwinder->space, unwinder->late_start, unwinder->late_bytes, LATE_READ_SIZE);
	unwinder->late_size = MAX(n, 0);
	return read_word(unwinder->late_bytes, unwinder->late_size, address - unwinder->late_start,
	                 ret);
}

static bool evaluate(struct unwinder *unwinder, const struct frame_move *move, uint64_t *ret)
{
	uint64_t value = unwinder->values[move->base] + move->offset;

	if (!(unwinder->known >> move->base & 1))
		return false;

	if (!move->load)
		*ret = value;
	else if (value >= unwinder->sample->registers[RECORD_REGISTER_SP])
		return read_stack(unwinder, value, ret);
	else if (move->value < RECORD_REGISTERS)
		*ret = unwinder->values[move->value]; /* popped, which compilers do not note */
	else
		return false;
	return true;
}

static bool step_out(struct unwinder *unwinder, const struct frame_rule *rule)
{
	uint64_t saved[FRAME_SAVES_MAX] = { 0 }, *values = unwinder->values;
	register_set known = unwinder->known & FRAME_PRESERVED;

	if (!evaluate(unwinder, &rule->cfa, &values[FRAME_CFA]))
		return false;
	values[FRAME_CFA] += rule->cfa_addend;
	if (values[FRAME_CFA] < values[RECORD_REGISTER_SP] + FRAME_CALL_SIZE)
		return false;

	unwinder->known |= REGISTER_BIT(FRAME_CFA);
	for (size_t i = 0; i < rule->n_saves; i++)
		if (evaluate(unwinder, &rule->saves[i], &saved[i]))
			known |= REGISTER_BIT(rule->saves[i].value);
		else
			known &= ~(REGISTER_BIT(rule->saves[i].value));
	for (size_t i = 0; i < rule->n_saves; i++)
		values[rule->saves[i].value] = saved[i];

	values[RECORD_REGISTER_SP] = values[FRAME_CFA];
	unwinder->known = known;
	return known >> FRAME_RETURN_ADDRESS & 1;
}

/* Empty tables are right for the many leaf functions that leave the stack alone. */
static struct frame_rule find_rule(struct unwinder *unwinder, const struct place *place,
                                   uint64_t ip)
{
	struct frame_rule tabled = place->site ? place->site->rule : (struct frame_rule){ 0 }, rule;

	if (place->end == 0 || (tabled.kind != FRAME_UNKNOWN && !place->site->empty_table))
		return tabled;

	rule = calls_infer_rule(unwinder->space, place, ip);
	if (tabled.kind == FRAME_UNKNOWN || !frame_is_plain(&rule))
		unwinder->inferred = true;
	return rule.kind == FRAME_UNKNOWN ? tabled : rule;
}

static bool is_caller(const struct unwinder *unwinder, const struct place *place, uint64_t ip,
                      const struct function *callee)
{
	if (place->site && place->site->rule.kind == FRAME_SIGNAL)
		return true;
	if (place->site && (!place->site->ends_call || !(unwinder->inferred || unwinder->late)))
		return place->site->ends_call;
	return calls_may_lead(unwinder->space, ip, callee);
}

/* Sets the frame pointer by the nearest return address that can lead to the function. */
static void find_frame_pointer(struct unwinder *unwinder, const struct function *function)
{
	uint64_t sp = unwinder->values[RECORD_REGISTER_SP], word;

	for (uint64_t at = sp + sizeof(word);
	     at < sp + FRAME_SEARCHED_MAX && read_stack(unwinder, at, &word); at += sizeof(word)) {
		const struct mapping *mapping =
			maps_find(unwinder->space->maps, word %= NATIVE_ADDRESS_LIMIT);

		if (mapping && mapping->executable && (at + sizeof(word)) % 16 == 0 &&
		    calls_may_lead(unwinder->space, word, function)) {
			unwinder->values[RECORD_REGISTER_BP] = at - sizeof(word);
			unwinder->known |= REGISTER_BIT(RECORD_REGISTER_BP);
			unwinder->inferred = true;
			return;
		}
	}
}

static bool spins(struct space *space, const struct stack *stack)
{
	FOREACH(frame, stack->frames, stack->depth) {
		const struct module *module;

		if (frame->function->role == FUNCTION_SPIN)
			return true;
		module = space_place(space, frame->ip - (frame != stack->frames), false).module;
		if (!module || module->runtime != RUNTIME_SYSTEM)
			break;
	}
	return false;
}

static void walk(struct space *space, const struct record_sample *sample, bool still,
                 struct stack *ret, uint64_t (*ret_registers)[RECORD_REGISTERS])
{
	uint8_t late_bytes[LATE_READ_SIZE];
	struct unwinder unwinder = {
		.space = space,
		.sample = sample,
		.known = still ? REGISTER_BIT(RECORD_REGISTER_SP)
		               : (REGISTER_BIT(RECORD_REGISTERS) - 1) & ~sample->unsaved,
		.still = still,
		.late_bytes = late_bytes,
	};
	uint64_t ip = sample->ip;
	bool returns = false;
	size_t proven = 0;

	memcpy(unwinder.values, sample->registers, RECORD_REGISTERS * sizeof(uint64_t));
	ret->depth = ret->copied = 0;
	ret->complete = false;

	while (ret->depth < STACK_FRAMES_MAX) {
		/* A call may be a function's last instruction: look at it, not at what follows. */
		struct place place = space_place(space, ip - returns, true);
		struct frame_rule rule;
		struct site site;

		if (place.site) { /* it must outlast other questions */
			site = *place.site;
			place.site = &site;
		}
		if (ret->depth > 0 && place.end == 0) {
			if (!unwinder.inferred && !unwinder.late)
				space_refresh(
					space); /* for the next stack, if it is a new library */
			break;
		}
		if (returns &&
		    !is_caller(&unwinder, &place, ip, ret->frames[ret->depth - 1].function))
			break;

		if (ret_registers)
			memcpy(ret_registers[ret->depth], unwinder.values, sizeof(*ret_registers));
		ret->frames[ret->depth++] =
			(struct frame){ place.function, ip, unwinder.values[RECORD_REGISTER_SP] };
		if (!unwinder.late)
			ret->copied = ret->depth;
		if (!unwinder.late && !unwinder.inferred)
			proven = ret->depth;

		rule = find_rule(&unwinder, &place, ip);
		ret->complete = rule.kind == FRAME_OUTERMOST;
		if (still && rule.cfa.base == RECORD_REGISTER_BP &&
		    !(unwinder.known >> RECORD_REGISTER_BP & 1))
			find_frame_pointer(&unwinder, place.function);
		if (ret->complete || rule.kind == FRAME_UNKNOWN || !step_out(&unwinder, &rule))
			break;

		returns = rule.kind == FRAME_CALLED;
		ip = unwinder.values[FRAME_RETURN_ADDRESS] % NATIVE_ADDRESS_LIMIT;
	}

	if (!ret->complete && ret->depth < STACK_FRAMES_MAX)
		ret->depth = ret->copied = unwinder.late ? ret->copied : proven;
}

void unwind_registers(struct space *space, const struct record_sample *sample, struct stack *ret,
                      uint64_t (*ret_registers)[RECORD_REGISTERS])
{
	walk(space, sample, false, ret, ret_registers);
}

void unwind_blocked(struct space *space, const struct record_thread *thread, struct stack *ret)
{
	const uint64_t registers[RECORD_REGISTERS] = { [RECORD_REGISTER_SP] = thread->sp };

	walk(space, &(struct record_sample){ .ip = thread->ip, .registers = registers }, true, ret,
	     NULL);
}

bool unwind(struct space *space, const struct record_sample *sample, struct stack *ret)
{
	unwind_registers(space, sample, ret, NULL);
	return spins(space, ret);
}
