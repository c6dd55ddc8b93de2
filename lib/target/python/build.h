/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/binary.h"

/* Which CPython a file holds. */
struct py_build {
	uint64_t runtime; /* the address of _PyRuntime in the file */
	unsigned minor;   /* 0 for any before 3.9 */
	bool free_threaded;
	bool released; /* layouts change until then */
};

/* False if it holds none. */
bool py_build_find(struct binary *binary, struct py_build *ret);
