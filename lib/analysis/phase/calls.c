/* SPDX-License-Identifier: MIT */
#include "analysis/phase/calls.h"
#include "util/hash.h"

/* About 2 MiB. Once it is full, a new path ends where the known ones do. */
#define CALLS_MAX 24576

void calls_done(struct calls *calls)
{
	MAP_FOREACH(struct call *, call, &calls->by_path)
		free(*call);
	map_done(&calls->by_path);
	map_done(&calls->by_function);
}

/* By Python's convention, a library's private and nested functions are not for its users to know.
 */
static bool is_known_to_users(const struct function *function)
{
	const char *dot = strrchr(function->name, '.');

	if (!function->library)
		return false;
	if (!strstr(function->library, "/lib/python"))
		return *(dot ? dot + 1 : function->name) != '<' ||
		       streq(function->name, "<module>");
	return function->name[0] != '_' && !(dot && dot[1] == '_') && !strchr(function->name, '<');
}

bool function_is_of_cpython(const struct function *function)
{
	return strncmp(function->name + (function->name[0] == '_'), "Py", strlen("Py")) == 0;
}

static const struct call *extend(struct calls *calls, const struct call *caller,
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

const struct call *calls_add(struct calls *calls, const struct stack *stack)
{
	const struct call *call = NULL;
	size_t natives = 0;

	calls->by_path.value_size = calls->by_function.value_size = sizeof(struct call *);
	while (natives < stack->depth && !stack->frames[natives].function->interpreted)
		natives++;
	FOREACH(frame, stack->frames + natives, stack->depth - natives)
		if (!call && frame->function->interpreted && is_known_to_users(frame->function))
			call = extend(calls, NULL, frame->function);

	while (natives-- > 0) {
		const struct function *function = stack->frames[natives].function;

		if (function->named && !function->system &&
		    !(call && call->home && function_is_of_cpython(function)))
			call = extend(calls, call, function);
	}
	return call;
}
