/* SPDX-License-Identifier: MIT */
#include "target/role.h"
#include <fnmatch.h>

enum runtime runtime_of(const char *library)
{
	/* Python wheels carry copies with names such as libgomp-a34b3233.so.1. */
	static const struct {
		const char *pattern;
		enum runtime runtime;
	} libraries[] = {
		{ "libc[.-]*", RUNTIME_SYSTEM },
		{ "libpthread[.-]*", RUNTIME_SYSTEM },
		{ "libevent[_.-]*", RUNTIME_SYSTEM },
		{ "ld-*.so*", RUNTIME_SYSTEM },
		{ "\\[vdso]", RUNTIME_SYSTEM },
		{ "libgomp[.-]*", RUNTIME_OPENMP },
		{ "libomp[.-]*", RUNTIME_OPENMP },
		{ "libiomp5[.-]*", RUNTIME_OPENMP },
		{ "libnvomp[.-]*", RUNTIME_OPENMP },
		{ "libopen-pal[.-]*", RUNTIME_TRANSPORT },
		{ "mca_[bm]tl_*", RUNTIME_TRANSPORT },
		{ "libuc[st][_.-]*", RUNTIME_TRANSPORT },
		{ "libfabric[.-]*", RUNTIME_TRANSPORT },
		{ "libpsm*", RUNTIME_TRANSPORT },
		{ "libmpi[_.-]*", RUNTIME_MPI },
		{ "libmpich*", RUNTIME_MPI },
		{ "libopen-rte[.-]*", RUNTIME_MPI },
		{ "libucp[.-]*", RUNTIME_MPI },
		{ "mca_*", RUNTIME_MPI },
	};

	FOREACH(entry, libraries, ELEMENTSOF(libraries))
		if (fnmatch(entry->pattern, library, 0) == 0)
			return entry->runtime;
	return RUNTIME_NONE;
}

static bool says_waiting(const char *symbol)
{
	static const char *const words[] = { "progress", "wait",  "poll",  "barrier",
		                             "yield",    "timer", "_test", "probe" };

	FOREACH(word, words, ELEMENTSOF(words))
		if (symbol && strcasestr(symbol, *word))
			return true;
	return false;
}

enum function_role role_of(enum runtime runtime, const char *symbol, struct code code)
{
	switch (runtime) {
	case RUNTIME_SYSTEM:
		return streq(symbol, "sched_yield") || streq(symbol, "pthread_spin_lock")
		               ? FUNCTION_SPIN
		               : FUNCTION_WORK;
	case RUNTIME_OPENMP:
		/* Distributions strip these runtimes, but every wait of theirs has a PAUSE. */
		return says_waiting(symbol) || decode_has_pause(code) ? FUNCTION_SPIN
		                                                      : FUNCTION_WORK;
	case RUNTIME_MPI:
	case RUNTIME_TRANSPORT:
		/* A transport's polling functions are static, so they have lost their names. */
		return says_waiting(symbol) || (runtime == RUNTIME_TRANSPORT && !symbol) ||
		                       decode_has_pause(code)
		               ? FUNCTION_SPIN
		               : FUNCTION_COMMUNICATION;
	default:
		return FUNCTION_WORK;
	}
}

/* A stack shows the way into a collector. The JVM's code is also known without one. */
bool role_is_collector(const char *library, const char *name)
{
	static const struct {
		const char *libraries;
		const char *names;
	} collectors[] = {
		{ "?(lib)python*", "?(_Py)@(gc|GC)_[cC]ollect*" },
		{ "?(lib)@(node|v8)*",
		  "*@(Heap::CollectGarbage|Scaveng|MarkCompact|MinorMark|ConcurrentMarking|"
		  "IncrementalMarking|Sweeper|Evacuat|MarkingVisitor)*" },
		{ "libjvm*",
		  "@(G1|PS|ParCompact|Z[A-Z]|Shenandoah|DefNew|Tenured|MarkSweep|"
		  "GenCollectedHeap|OopOopIterate|TaskTerminator|GangWorker::|WorkerThread::)*" },
	};

	FOREACH(collector, collectors, ELEMENTSOF(collectors))
		if (fnmatch(collector->libraries, library, FNM_EXTMATCH) == 0)
			return fnmatch(collector->names, name, FNM_EXTMATCH) == 0;
	return false;
}

const struct function collector_code = {
	.code = 5,
	.name = "garbage collection",
	.named = true,
	.role = FUNCTION_COLLECTOR,
};
