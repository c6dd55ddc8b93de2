/* SPDX-License-Identifier: MIT */
#include "analysis/phase/calls.h"
#include "util/hash.h"

/* About 3 MiB. Once it is full, a new path ends where the known ones do. */
#define CALLS_MAX 24576

void calls_done(struct calls *calls)
{
	MAP_FOREACH(struct call *, call, &calls->by_path)
		free(*call);
	map_done(&calls->by_path);
	map_done(&calls->by_function);
	map_done(&calls->grafts);
}

void calls_forget_lines(struct calls *calls)
{
	MAP_FOREACH(struct call *, call, &calls->by_path)
		(*call)->site = (*call)->spot = (struct vote){ 0 };
}

bool function_is_own(const struct function *function)
{
	const char *path = function->library;

	if (!path || path[0] == '<' || function->system || streq(function->name, "_start") ||
	    strstr(path, "/lib/python") || strstr(path, "/lib64/python"))
		return false;
	return function->interpreted ||
	       !(strstr(path, "/lib/") || strstr(path, "/lib64/") || strstr(path, "/bin/python"));
}

/* By Python's convention, a library's private and nested functions are not for its users. */
static bool is_known_to_users(const struct function *function)
{
	const char *dot = strrchr(function->name, '.');

	if (!function->library || function->library[0] == '<')
		return false;
	if (function_is_own(function))
		return *(dot ? dot + 1 : function->name) != '<' ||
		       streq(function->name, "<module>");
	return function->name[0] != '_' && !(dot && dot[1] == '_') && !strchr(function->name, '<');
}

bool function_is_of_cpython(const struct function *function)
{
	return strncmp(function->name + (function->name[0] == '_'), "Py", strlen("Py")) == 0;
}

static struct call *extend(struct calls *calls, struct call *caller,
                           const struct function *function)
{
	uint64_t key = hash_pair((uintptr_t)caller, (uintptr_t)function);
	struct call **slot = map_find(&calls->by_path, key), **first, *call;

	if (slot)
		return *slot;

	first = calls->by_path.count < CALLS_MAX
	                ? map_ensure(&calls->by_function, (uintptr_t)function)
	                : NULL;
	call = first ? malloc(sizeof(*call)) : NULL;
	slot = call ? map_ensure(&calls->by_path, key) : NULL;
	if (!slot) {
		free(call);
		return caller;
	}

	*first = *first ?: call;
	*call = (struct call){
		.function = function,
		.caller = caller,
		.home = function->interpreted ? function
		        : caller              ? caller->home
		                              : NULL,
		.first = *first,
	};
	call->first->generic |= call->first->home != call->home;
	return *slot = call;
}

static bool is_named_native(const struct call *caller, const struct function *function)
{
	return function->named && !(caller && caller->home && function_is_of_cpython(function));
}

/* At the inner end. Others are where a thread starts, or a runtime calls back. */
static size_t count_system_frames(const struct stack *stack)
{
	size_t n = 0;

	while (n < stack->depth && stack->frames[n].function->system)
		n++;
	return n;
}

/* A path as it is being followed inwards. */
struct descent {
	struct calls *calls;
	struct call *call;
	uint64_t ip; /* in that call */
};

static void descend(struct descent *descent, const struct stack *stack, size_t index)
{
	const struct function *function = stack->frames[index].function;
	struct call *caller = descent->call;

	if (!caller || caller->function != function)
		descent->call = extend(descent->calls, caller, function);
	if (descent->call != caller && descent->ip)
		vote_for(&descent->call->site, descent->ip);
	if (descent->call && descent->call->function == function)
		descent->ip = stack->frames[index].ip - (index > 0);
}

static uint64_t graft_key(const struct call *home, const struct function *function)
{
	return hash_pair((uintptr_t)home, (uintptr_t)function);
}

static struct call *common_caller(struct call *a, const struct call *b)
{
	for (; a; a = a->caller)
		for (const struct call *other = b; other; other = other->caller)
			if (other == a)
				return a;
	return NULL;
}

static void note_graft(struct calls *calls, const struct call *home, const struct call *call)
{
	uint64_t key = graft_key(home, call->function);
	struct call **caller = map_find(&calls->grafts, key);

	if (caller)
		*caller = common_caller(*caller, call->caller);
	else if ((caller = map_ensure(&calls->grafts, key)))
		*caller = call->caller;
}

/* A deep stack breaks off. It then goes on from what the whole ones through that function had. */
static void descend_natives(struct descent *descent, const struct stack *stack, size_t n,
                            bool whole)
{
	size_t systems = count_system_frames(stack);
	const struct call *home = descent->call;

	for (size_t i = n; i-- > 0 && !(descent->call && descent->call->function->system);) {
		const struct function *function = stack->frames[i].function;
		struct call **place = NULL;

		if (!is_named_native(descent->call, function) || (function->system && i >= systems))
			continue;
		if (!whole && descent->call == home)
			place = map_find(&descent->calls->grafts, graft_key(home, function));
		if (place) {
			descent->call = *place;
			whole = true;
		}
		descend(descent, stack, i);
		if (whole && descent->call)
			note_graft(descent->calls, home, descent->call);
	}
}

const struct call *calls_add(struct calls *calls, const struct stack *stack)
{
	struct descent descent = { .calls = calls };
	size_t natives = 0;
	bool whole;

	calls->by_path.value_size = calls->by_function.value_size = calls->grafts.value_size =
		sizeof(struct call *);
	while (natives < stack->depth && !stack->frames[natives].function->interpreted)
		natives++;

	/* Python's frames are all there even where the native ones within them are not. */
	whole = stack->complete && natives == stack->depth;
	for (size_t i = stack->depth; i-- > natives;) {
		const struct function *function = stack->frames[i].function;

		whole |= !function->interpreted;
		if (function->interpreted && is_known_to_users(function))
			descend(&descent, stack, i);
	}
	descend_natives(&descent, stack, natives, whole);
	if (descent.call)
		vote_for(&descent.call->spot, descent.ip);
	return descent.call;
}
