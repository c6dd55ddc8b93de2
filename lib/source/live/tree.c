/* SPDX-License-Identifier: MIT */
/*
 * Every member has a pidfd, so its end is never missed, whatever records are lost. Before Linux 5.3
 * there are none, and each drain looks in /proc.
 *
 * With BPF, the kernel follows forks and execs by itself and reports them. Without, a fork is a
 * record in the parent's ring, and the child is sampled from when we have read that. An exec, also
 * of a setuid program, hangs up every ring of its process just as an exit does. So a process whose
 * first thread has hung up, and yet lives on, has exec'd. Where that thread has only exited, the
 * same holds once all the others have hung up.
 *
 * A script may start hundreds of commands a second, and a member costs about as much as such a
 * command does. So beyond a ration, a new process is only *pending*. It becomes a member once it
 * has shown that it matters, and is merely counted if it ends before that.
 *
 * Records are only queued here. Each process's begin with a FORK or EXEC and end with one EXIT.
 */

#include "source/live/tree.h"
#include "compat/linux.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MEMBERS_MAX 4096

/* Threads leave these for markers, the program's files and /proc. */
#define FILES_RESERVED 24

/* A pending process matters once it has run or lived for so long. */
#define MATTERS_CPU_NS (100 * NS_PER_MS)
#define MATTERS_AGE_NS NS_PER_S

/* Without BPF its CPU time is not known, and it goes unsampled meanwhile. */
#define MATTERS_UNSAMPLED_AGE_NS (100 * NS_PER_MS)

/* Those that matter by age alone may be any number, so they take turns. */
#define SLEEPER_INTERVAL_NS (10 * NS_PER_MS)
#define SLEEPER_BURST 512

/* The second listing finds threads that were born, during the first, to one not yet covered. */
#define LISTINGS 2

struct pending {
	uint64_t born_ns;
	uint64_t since_ns; /* its fork or its latest exec */
	uint64_t cpu_ns;
	uint64_t sampled_ns;
};

void tree_init(struct tree *tree, struct intake *intake, struct samplers *samplers,
               struct clocks *clocks)
{
	*tree = (struct tree){
		.intake = intake,
		.samplers = samplers,
		.clocks = clocks,
		.members = MAP_OF(struct member),
		.pending = MAP_OF(struct pending),
	};
}

static struct member *member_of(const struct tree *tree, pid_t pid)
{
	return map_find(&tree->members, pid);
}

static void member_done(struct member *member)
{
	closep(&member->pidfd);
	meter_done(&member->meter);
}

void tree_done(struct tree *tree)
{
	MAP_FOREACH(struct member, member, &tree->members)
		member_done(member);
	map_done(&tree->members);
	map_done(&tree->pending);
}

static int member_add(struct tree *tree, pid_t pid, pid_t ppid)
{
	CLEANUP(closep) int pidfd = -1;
	struct member *member;
	int r;

	if (tree->members.count >= MEMBERS_MAX)
		return -E2BIG;
	pidfd = compat_pidfd_open(pid);

	/* Kernels differ in how they say that it is gone. Its stand-in is readable from the start.
	 */
	if (pidfd < 0 && (errno == ESRCH || errno == ENOENT || errno == EINVAL))
		pidfd = eventfd(1, EFD_CLOEXEC);
	r = pidfd < 0 ? -errno : intake_poll(tree->intake, pidfd, EPOLLIN, WAKE_PROCESS, pid);
	if (r < 0 && r != -ENOSYS)
		return intake_note_shortage(tree->intake, r);

	map_remove(&tree->pending, pid);
	member = map_ensure(&tree->members, pid);
	if (!member)
		return -ENOMEM;
	*member = (struct member){ .ppid = ppid, .pidfd = TAKE_FD(pidfd), .meter = METER_INIT };
	return 0;
}

static void announce(struct tree *tree, pid_t pid, enum record_type type, uint64_t time_ns,
                     struct record_task task)
{
	struct member *member = member_of(tree, pid);
	struct record record = { .type = type, .time_ns = time_ns, .pid = pid, .tid = pid };

	record.task = task;
	record.task.ppid = member->ppid;
	member->announced = true;
	member->held = false;
	queue_add(&tree->intake->queue, &record);
}

static void member_remove(struct tree *tree, pid_t pid, uint64_t time_ns, struct record_task last)
{
	struct member *member = member_of(tree, pid);

	if (!member)
		return;
	samplers_remove_process(tree->samplers, pid);

	/* Without BPF, a brief command can be gone before its exec was seen. */
	if (member->held && !tree->intake->sources.bpf)
		announce(tree, pid, RECORD_EXEC, time_ns, (struct record_task){ 0 });
	if (member->announced)
		announce(tree, pid, RECORD_EXIT, time_ns, last);
	member_done(member);
	map_remove(&tree->members, pid);
}

/* A new descriptor is the lowest that is free. */
static bool has_spare_files(const struct tree *tree)
{
	CLEANUP(closep) int lowest = fcntl(tree->intake->epoll_fd, F_DUPFD_CLOEXEC, 0);

	return lowest >= 0 && lowest + FILES_RESERVED < getdtablesize();
}

static int cover_thread(struct tree *tree, pid_t pid, pid_t tid)
{
	int r;

	if (tid != pid && !has_spare_files(tree))
		r = intake_note_shortage(tree->intake, -EMFILE);
	else if (tree->intake->sources.bpf)
		r = clocks_add(tree->clocks, pid, tid);
	else
		r = samplers_add(tree->samplers, pid, tid);
	if (r < 0 && r != -ESRCH && r != -EACCES)
		tree->intake->queue.n_lost++;
	return r;
}

/* Succeeds if any thread is sampled. `children` may be NULL. */
static int cover_threads(struct tree *tree, pid_t pid, struct pids *children)
{
	CLEANUP(map_done) struct map seen = MAP_OF(bool);
	int result = -ESRCH;

	for (int i = 0; i < LISTINGS; i++) {
		CLEANUP(pids_done) struct pids threads = { 0 };

		proc_list_threads(pid, &threads);
		FOREACH(tid, threads.items, threads.count) {
			int r;

			if (map_find(&seen, *tid) || !map_ensure(&seen, *tid))
				continue;
			r = cover_thread(tree, pid, *tid);
			if (r == 0 || result == -ESRCH)
				result = r;
			if (children)
				proc_list_children(pid, *tid, children);
		}
	}
	return result;
}

static int follow(struct tree *tree, pid_t pid)
{
	struct handle_request request = { .kind = HANDLE_FOLLOW, .pid = pid, .tid = pid };
	struct handle_provider *provider = tree->intake->provider;
	struct handle_reply reply;

	return tree->intake->sources.bpf ? provider->open(provider, &request, &reply) : 0;
}

/* Makes a running process a member, without announcing it. */
static int adopt(struct tree *tree, pid_t pid, struct proc_stat *ret_stat, struct pids *children)
{
	int r;

	if (pid == getpid() || member_of(tree, pid))
		return -EEXIST;
	r = proc_read_stat(pid, pid, ret_stat);
	if (r == 0)
		r = member_add(tree, pid, ret_stat->ppid);
	if (r < 0)
		return r;
	r = follow(tree, pid);
	if (r == 0)
		r = cover_threads(tree, pid, children);
	if (r < 0)
		member_remove(tree, pid, 0, (struct record_task){ 0 });
	else
		member_of(tree, pid)->may_have_execd = ret_stat->exiting;
	return r;
}

/* Adopts and announces the listed processes and, as the list grows, their descendants. */
static void adopt_all(struct tree *tree, struct pids *pids, enum record_type type, uint64_t time_ns)
{
	for (size_t i = 0; i < pids->count; i++) {
		pid_t pid = pids->items[i];
		struct proc_stat stat;

		if (proc_is_setid(pid) || adopt(tree, pid, &stat, pids) < 0)
			continue;
		announce(
			tree, pid, type, time_ns,
			(struct record_task){ .existing = type == RECORD_EXEC, .name = stat.name });

		/* Its exec came before it had a ring to hang up. */
		if (type == RECORD_FORK && proc_read_stat(pid, pid, &stat) == 0 && stat.has_execd) {
			samplers_remove_process(tree->samplers, pid);
			member_of(tree, pid)->may_have_execd = true;
		}
	}
}

int tree_attach(struct tree *tree, pid_t pid, bool held, uint64_t now_ns)
{
	CLEANUP(pids_done) struct pids children = { 0 };
	struct proc_stat stat;
	int r = adopt(tree, pid, &stat, &children);

	if (r < 0)
		return r;
	if (held)
		member_of(tree, pid)->held = true;
	else
		announce(tree, pid, RECORD_EXEC, now_ns,
		         (struct record_task){ .existing = true, .name = stat.name });
	adopt_all(tree, &children, RECORD_EXEC, now_ns);
	return 0;
}

static bool is_prompt(struct tree *tree, const struct record *birth)
{
	return !map_find(&tree->pending, birth->pid) &&
	       ration_take(&tree->prompt, birth->time_ns, PROMPT_INTERVAL_NS, PROMPT_BURST);
}

static struct pending *pending_ensure(struct tree *tree, const struct record *record)
{
	struct pending *pending = map_ensure(&tree->pending, record->pid);

	if (!pending)
		tree->intake->queue.n_lost++;
	else if (pending->born_ns == 0)
		pending->born_ns = pending->since_ns = record->time_ns;
	else if (record->type == RECORD_EXEC)
		pending->since_ns = record->time_ns;
	return pending;
}

static void pending_end(struct tree *tree, pid_t pid, uint64_t time_ns)
{
	const struct pending *pending = map_find(&tree->pending, pid);
	struct record record = { .type = RECORD_BRIEF, .time_ns = time_ns };

	if (!pending)
		return;
	record.brief.unsampled_ns = less_by(pending->cpu_ns, pending->sampled_ns);
	queue_add(&tree->intake->queue, &record);
	map_remove(&tree->pending, pid);
}

/* For a process that BPF follows already. */
static void admit(struct tree *tree, const struct record *birth)
{
	if (member_add(tree, birth->pid, birth->task.ppid) == 0)
		announce(tree, birth->pid, birth->type, birth->time_ns, birth->task);
	else
		tree->intake->queue.n_lost++;
}

void tree_observe(struct tree *tree, const struct record *record)
{
	if (record->type == RECORD_EXIT) {
		member_remove(tree, record->pid, record->time_ns, record->task);
		pending_end(tree, record->pid, record->time_ns);
	} else if (member_of(tree, record->pid)) {
		/* A known FORK is of a child that was found while attaching. */
		if (record->type == RECORD_EXEC)
			announce(tree, record->pid, RECORD_EXEC, record->time_ns, record->task);
	} else if (is_prompt(tree, record)) {
		admit(tree, record);
	} else {
		pending_ensure(tree, record);
	}
}

/* A sample also brings back a process whose birth was lost. */
void tree_notice(struct tree *tree, const struct record *record)
{
	struct pending *pending = record->type == RECORD_SAMPLE
	                                  ? pending_ensure(tree, record)
	                                  : map_find(&tree->pending, record->pid);

	if (pending && record->type == RECORD_SAMPLE)
		pending->sampled_ns += record->sample.period_ns;
	else if (pending)
		pending->cpu_ns = record->usage.cpu_ns;
}

void tree_process_ended(struct tree *tree, pid_t pid, uint64_t now_ns)
{
	const struct member *member = member_of(tree, pid);
	struct record_task last = { 0 };

	if (member)
		endings_read(&tree->endings, pid, member->pidfd, &last);
	member_remove(tree, pid, now_ns, last);
}

void tree_thread_hung_up(struct tree *tree, pid_t tid, uint64_t now_ns)
{
	pid_t pid = samplers_remove(tree->samplers, tid);
	struct member *member = member_of(tree, pid);
	struct record exit = { .type = RECORD_EXIT, .time_ns = now_ns, .pid = pid, .tid = tid };

	if (!member || tree->intake->sources.bpf)
		return;
	if (tid == pid)
		member->may_have_execd = true;
	else
		queue_add(&tree->intake->queue, &exit);
}

/* For a child that was gone, or out of reach, by the time that its fork was read. */
static void announce_passing(struct tree *tree, struct record record)
{
	queue_add(&tree->intake->queue, &record);
	record.type = RECORD_EXIT;
	queue_add(&tree->intake->queue, &record);
}

static void adopt_child(struct tree *tree, pid_t pid, uint64_t time_ns)
{
	CLEANUP(pids_done) struct pids born = { 0 };

	pids_add(&born, pid);
	adopt_all(tree, &born, RECORD_FORK, time_ns);
}

static void take_fork(void *context, const struct record *record)
{
	struct tree *tree = context;
	const struct member *member = member_of(tree, record->pid);

	if (record->tid != record->pid) {
		if (member && proc_has_thread(record->pid, record->tid))
			cover_thread(tree, record->pid, record->tid);
	} else if (!member && is_prompt(tree, record)) {
		adopt_child(tree, record->pid, record->time_ns);
		if (!member_of(tree, record->pid))
			announce_passing(tree, *record);
	} else if (!member) {
		pending_ensure(tree, record);
	}
}

/* It is announced before the records that still wait in the queue, so it gets those. */
static void promote(struct tree *tree, pid_t pid, uint64_t now_ns)
{
	const struct pending *pending = map_find(&tree->pending, pid);
	struct record birth = { .pid = pid, .tid = pid };
	struct proc_stat stat;

	if (!pending)
		return;
	birth.time_ns = MAX(pending->since_ns, tree->settled_ns);
	if (proc_live_thread(pid) > 0 && proc_read_stat(pid, pid, &stat) == 0) {
		if (pending->cpu_ns < MATTERS_CPU_NS &&
		    !ration_take(&tree->sleepers, now_ns, SLEEPER_INTERVAL_NS, SLEEPER_BURST))
			return;
		birth.type = stat.has_execd ? RECORD_EXEC : RECORD_FORK;
		birth.task = (struct record_task){ .ppid = stat.ppid, .name = stat.name };
		if (tree->intake->sources.bpf)
			admit(tree, &birth);
		else
			adopt_child(tree, pid, birth.time_ns);
	}
	pending_end(tree, pid, now_ns);
}

/* With no member left, only a pidfd of theirs would tell us when the job ends. */
static void promote_those_that_matter(struct tree *tree, uint64_t now_ns)
{
	uint64_t age_ns = tree->intake->sources.bpf ? MATTERS_AGE_NS : MATTERS_UNSAMPLED_AGE_NS;
	CLEANUP(pids_done) struct pids due = { 0 };

	MAP_FOREACH(struct pending, pending, &tree->pending)
		if (pending->cpu_ns >= MATTERS_CPU_NS || now_ns >= pending->born_ns + age_ns ||
		    tree->members.count == 0)
			pids_add(&due, (pid_t)map_key(pending));
	FOREACH(pid, due.items, due.count)
		promote(tree, *pid, now_ns);
	tree->settled_ns = now_ns;
}

/* Returns true while the new program is still being loaded, and has no command line yet. */
static bool look_for_exec(struct tree *tree, pid_t pid, uint64_t now_ns)
{
	CLEANUP(pids_done) struct pids children = { 0 };
	struct proc_stat stat;
	pid_t tid = proc_live_thread(pid);
	char command[2];
	int r;

	if (tid < 0 || (tid != pid && samplers_has_process(tree->samplers, pid)) ||
	    proc_read_stat(pid, tid, &stat) < 0 || stat.exiting)
		return false;
	if (proc_read(pid, tid, "cmdline", command, sizeof(command)) == 0)
		return true;

	samplers_remove_process(tree->samplers, pid);
	r = proc_is_setid(pid) ? -EACCES : cover_threads(tree, pid, &children);
	if (r == -EACCES) {
		member_remove(tree, pid, now_ns, (struct record_task){ 0 });
		return false;
	}
	member_of(tree, pid)->may_have_execd = r == 0 && !samplers_has(tree->samplers, pid);
	proc_read_stat(pid, pid, &stat); /* the name is set after the hang-up */
	announce(tree, pid, RECORD_EXEC, now_ns, (struct record_task){ .name = stat.name });
	adopt_all(tree, &children, RECORD_FORK, now_ns);
	return false;
}

void tree_list_ended(const struct tree *tree, struct pids *ended)
{
	MAP_FOREACH(struct member, member, &tree->members)
		if (member->pidfd < 0 && proc_has_ended((pid_t)map_key(member)))
			pids_add(ended, (pid_t)map_key(member));
}

bool tree_settle(struct tree *tree, uint64_t now_ns)
{
	CLEANUP(pids_done) struct pids suspects = { 0 };
	bool loading = false;

	queue_deliver(&tree->samplers->forks, now_ns, &(struct record_sink){ take_fork, tree });
	promote_those_that_matter(tree, now_ns);
	if (tree->intake->sources.bpf)
		return false;

	endings_watch(&tree->endings, &tree->members, now_ns);
	MAP_FOREACH(struct member, member, &tree->members) {
		if (member->may_have_execd)
			pids_add(&suspects, (pid_t)map_key(member));
		loading |= member->held && tree->intake->sources.outlive_exec;
	}
	FOREACH(pid, suspects.items, suspects.count)
		loading |= look_for_exec(tree, *pid, now_ns);
	return loading;
}

bool tree_is_empty(const struct tree *tree)
{
	return tree->members.count == 0 && tree->pending.count == 0;
}

void tree_renew_clocks(struct tree *tree)
{
	CLEANUP(clocks_done) struct clocks old = *tree->clocks;

	*tree->clocks = (struct clocks){ .intake = old.intake, .period_ns = old.period_ns };
	MAP_FOREACH(struct member, member, &tree->members)
		cover_threads(tree, (pid_t)map_key(member), NULL);
}
