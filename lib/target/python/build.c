/* SPDX-License-Identifier: MIT */

/* Extension modules link against these symbols, so stripping leaves them. */

#include "target/python/build.h"

/* _PyRuntime is larger in every version, and most other variables are smaller. */
#define RUNTIME_SIZE_MIN 512

#define RELEASE_CANDIDATE 0xc

static bool has_function(struct binary *binary, const char *name)
{
	return symbols_defined(binary, name, STT_FUNC, 0) != 0;
}

bool py_build_find(struct binary *binary, struct py_build *ret)
{
	uint64_t runtime = 0, address;
	uint32_t version;

	if (!binary->lacks_python && binary_look(binary))
		runtime = symbols_defined(binary, "_PyRuntime", STT_OBJECT, RUNTIME_SIZE_MIN);
	binary->lacks_python = runtime == 0;
	if (binary->lacks_python)
		return false;

	*ret = (struct py_build){ .runtime = runtime, .released = true };
	address = symbols_defined(binary, "Py_Version", STT_OBJECT, 0);
	if (address && binary_read(binary, address, &version, sizeof(version)) == sizeof(version)) {
		ret->minor = version >> 16 & 0xff;
		ret->released = (version >> 4 & 0xf) >= RELEASE_CANDIDATE;
		ret->free_threaded = ret->minor >= 13 && has_function(binary, "_Py_DecRefShared");
	} else if (has_function(binary, "PyIter_Send")) {
		ret->minor = 10;
	} else if (has_function(binary, "PyFrame_GetBack")) {
		ret->minor = 9;
	}
	return true;
}
