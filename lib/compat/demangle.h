/* SPDX-License-Identifier: MIT */
#pragma once

/* libiberty's header is in a folder on Debian, and not on RHEL. */

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
