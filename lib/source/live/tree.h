/* SPDX-License-Identifier: MIT */
#pragma once

/* The processes of a job: finds them, has their threads sampled, and tells when they come and go.
 */

#include "ration.h"
#include "source/live/clocks.h"
#include "source/live/endings.h"
#include "source/live/meter.h"
#include "source/live/samplers.h"

struct member {
	pid_t ppid;
	int pidfd;
	bool announced;
	bool held;           /* before the exec with which it will be announced */
	bool may_have_execd; /* without BPF: its first thread has no ring, or that has hung up */
	struct meter meter;
};

struct tree {
	struct intake *intake;
	struct samplers *samplers;
	struct clocks *clocks;
	struct map members; /* by pid */
	struct map pending; /* by pid: the processes that are not members yet */
	struct ration prompt;
	struct ration sleepers;
	struct endings endings;
	uint64_t settled_ns;
};

void tree_init(struct tree *tree, struct intake *intake, struct samplers *samplers,
               struct clocks *clocks);
void tree_done(struct tree *tree);

/* A running process with its descendants, or one held before its exec. */
int tree_attach(struct tree *tree, pid_t pid, bool held, uint64_t now_ns);

/* Takes a FORK, EXEC or EXIT of a process from BPF. */
void tree_observe(struct tree *tree, const struct record *record);

/* Takes a sample or the totals, from BPF, of a process that is no member. */
void tree_notice(struct tree *tree, const struct record *record);

/* The two things that polling tells. */
void tree_process_ended(struct tree *tree, pid_t pid, uint64_t now_ns);
void tree_thread_hung_up(struct tree *tree, pid_t tid, uint64_t now_ns);

/* Acts on what a collection has found. True if an exec is under way, and needs another look soon.
 */
bool tree_settle(struct tree *tree, uint64_t now_ns);

/* Those members that have ended, and have no pidfd to say so. */
void tree_list_ended(const struct tree *tree, struct pids *ended);

bool tree_is_empty(const struct tree *tree);

/* Gives every thread a new timer at the present period, and closes the old ones. */
void tree_renew_clocks(struct tree *tree);
