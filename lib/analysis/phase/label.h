/* SPDX-License-Identifier: MIT */
#pragma once

/* Short names for people. Returned by value: printf("%s", function_label(f).text). */

#include "analysis/phase/profile.h"

struct label {
	char text[128];
};

/* Its symbol, or else its place in a file without the file's version and extension. */
struct label function_label(const struct function *function);

/*
 * `home` is the Python function to name, or NULL for the commonest. `offset` tells a part of the
 * hottest function, or is 0 for all of it.
 */
struct label profile_label(const struct profile *profile, const struct function *home,
                           uint64_t offset);
