/* SPDX-License-Identifier: MIT */

/*
 * access_check() follows the kernel's __ptrace_may_access() and cap_ptrace_access_check(). It is
 * stricter in one point: an undumpable process needs CAP_SYS_PTRACE in the daemon's own namespace,
 * because /proc does not tell in which namespace its memory was made.
 */

#include "access.h"
#include <linux/capability.h>

/* The values of kernel.yama.ptrace_scope past those that let a user debug a process of theirs. */
enum {
	YAMA_SCOPE_CAPABILITY = 2,
	YAMA_SCOPE_NO_ATTACH,
};

static bool has_capability(const struct identity *identity, int capability)
{
	return identity->effective >> capability & 1;
}

static bool is_subset(uint64_t part, uint64_t whole)
{
	return (part & ~whole) == 0;
}

/* Also one who has all that the daemon has: for them the kernel's own checks are the right ones. */
bool access_is_administrator(const struct identity *daemon, const struct identity *caller)
{
	if (!lineage_contains(&caller->user_ns, &daemon->user_ns))
		return false;
	return has_capability(caller, CAP_SYS_PTRACE) ||
	       (caller->uids[ID_EFFECTIVE] == daemon->uids[ID_EFFECTIVE] &&
	        caller->gids[ID_EFFECTIVE] == daemon->gids[ID_EFFECTIVE] &&
	        is_subset(daemon->permitted, caller->effective));
}

/* The maker of a user namespace has every capability in it and beneath it. */
static bool rules_namespace(const struct identity *caller, const struct identity *target)
{
	size_t depth = caller->user_ns.depth;

	return has_capability(caller, CAP_SYS_PTRACE) ||
	       (target->user_ns.depth > depth &&
	        target->user_ns.levels[depth].owner == caller->uids[ID_EFFECTIVE]);
}

static enum verdict compare_ids(const struct identity *caller, const struct identity *target)
{
	for (size_t i = 0; i < ID_KINDS; i++)
		if (target->uids[i] != caller->uids[ID_EFFECTIVE])
			return ACCESS_OTHER_USER;
	for (size_t i = 0; i < ID_KINDS; i++)
		if (target->gids[i] != caller->gids[ID_EFFECTIVE])
			return ACCESS_OTHER_GROUP;
	return ACCESS_GRANTED;
}

enum verdict access_check(const struct identity *daemon, const struct identity *caller,
                          const struct identity *target)
{
	enum verdict verdict = compare_ids(caller, target);

	if (!lineage_contains(&caller->pid_ns, &target->pid_ns))
		return ACCESS_OUT_OF_SIGHT;
	if (access_is_administrator(daemon, caller))
		return ACCESS_GRANTED;
	if (!lineage_contains(&caller->user_ns, &target->user_ns))
		return ACCESS_OTHER_NAMESPACE;
	if (rules_namespace(caller, target))
		return target->looks_dumpable ? ACCESS_GRANTED : ACCESS_UNDUMPABLE;

	if (verdict != ACCESS_GRANTED)
		return verdict;
	if (target->user_ns.depth != caller->user_ns.depth)
		return ACCESS_OTHER_NAMESPACE;
	if (!is_subset(target->permitted, caller->effective))
		return ACCESS_MORE_CAPABLE;
	if (!target->looks_dumpable || target->uids[ID_EFFECTIVE] == target->root_uid)
		return ACCESS_UNDUMPABLE;
	return ACCESS_GRANTED;
}

const char *access_explain(enum verdict verdict)
{
	static const char *const reasons[] = {
		[ACCESS_GRANTED] = "is yours to watch",
		[ACCESS_OUT_OF_SIGHT] = "is outside your pid namespace",
		[ACCESS_OTHER_NAMESPACE] = "is in a user namespace that is not yours",
		[ACCESS_OTHER_USER] = "belongs to another user",
		[ACCESS_OTHER_GROUP] = "runs with another group than yours",
		[ACCESS_MORE_CAPABLE] = "holds capabilities that you lack",
		[ACCESS_UNDUMPABLE] = "is protected from debuggers (it is not dumpable)",
	};

	return reasons[verdict];
}

/* For a first process that could not ptrace itself: a task that has gained nothing over it. */
static bool is_no_stronger(const struct identity *task, const struct identity *first)
{
	return lineage_contains(&first->user_ns, &task->user_ns) &&
	       is_subset(task->permitted, first->permitted) &&
	       (has_capability(first, CAP_SETUID) ||
	        (memcmp(task->uids, first->uids, sizeof(task->uids)) == 0 &&
	         memcmp(task->gids, first->gids, sizeof(task->gids)) == 0));
}

bool access_admits(const struct clearance *clearance, const struct identity *task, bool descendant)
{
	const struct identity *daemon = &clearance->daemon, *first = &clearance->first;

	if (access_check(daemon, &clearance->owner, task) != ACCESS_GRANTED)
		return false;
	if (access_check(daemon, first, task) == ACCESS_GRANTED)
		return true;
	return descendant && access_check(daemon, first, first) != ACCESS_GRANTED &&
	       is_no_stronger(task, first);
}

bool access_grants_memory(const struct clearance *clearance, const struct identity *task,
                          int ptrace_scope)
{
	if (ptrace_scope == YAMA_SCOPE_CAPABILITY)
		return access_is_administrator(&clearance->daemon, &clearance->owner) ||
		       rules_namespace(&clearance->owner, task);
	return ptrace_scope < YAMA_SCOPE_NO_ATTACH;
}

uid_t access_account(const struct identity *caller)
{
	if (caller->user_ns.depth > 1 && caller->user_ns.levels[1].owner != 0)
		return (uid_t)caller->user_ns.levels[1].owner;
	return caller->uids[ID_EFFECTIVE];
}
