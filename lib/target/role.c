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
		{ "lib@(cuda|cudart|nvidia-opencl)[.-]*", RUNTIME_DEVICE },
		{ "lib@(amdhip64|amdocl64|hsa-runtime64|hsakmt)[.-]*", RUNTIME_DEVICE },
		{ "lib@(ze_loader|ze_intel_gpu|igdrcl)[.-]*", RUNTIME_DEVICE },
		{ "lib@(OpenCL|pocl|MesaOpenCL|RusticlOpenCL)[.-]*", RUNTIME_DEVICE },
	};

	FOREACH(entry, libraries, ELEMENTSOF(libraries))
		if (fnmatch(entry->pattern, library, FNM_EXTMATCH) == 0)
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

/* A copy to pageable memory waits even if it is called asynchronous. */
bool role_waits_for_device(const char *symbol)
{
	return symbol && strchr("chz", symbol[0]) &&
	       fnmatch("@(@(cu|cuda|hip)@([A-Z]*Synchronize|Memcpy)*|ze[A-Z]*Synchronize|clFinish|clWaitForEvents)",
	               symbol, FNM_EXTMATCH) == 0;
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
	case RUNTIME_DEVICE:
		return role_waits_for_device(symbol) ? FUNCTION_DEVICE_WAIT : FUNCTION_DEVICE;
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
