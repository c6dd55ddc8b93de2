/* SPDX-License-Identifier: MIT */
#pragma once

/* Tells waiting from work in parallel runtimes, which wait by burning CPU time. */

#include "arch/decode.h"

enum runtime {
	RUNTIME_NONE,
	RUNTIME_SYSTEM, /* does whatever its caller is doing: libc, the vDSO */
	RUNTIME_OPENMP,
	RUNTIME_MPI,
	RUNTIME_TRANSPORT, /* the layers of MPI that poll for messages */
	RUNTIME_DEVICE,    /* CUDA, HIP, Level Zero, OpenCL, and their drivers */
};

/* By a file's base name. */
enum runtime runtime_of(const char *library);

/* `symbol` may be NULL, and `code` empty. */
enum function_role role_of(enum runtime runtime, const char *symbol, struct code code);

/* By its name alone, since CUDA's runtime is often linked statically. */
bool role_waits_for_device(const char *symbol);

/* Whether a function is part of a garbage collector, by its file's base name and its own. */
bool role_is_collector(const char *library, const char *name);

/* A collector has many small functions, of which each would get too few samples to be a phase. */
extern const struct function collector_code;
