/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>

#define NAME_SIZE_MAX 128
#define NAME_MATCH_MAX 5

/*
 * A symbol as a person would say it: "Class::method" without namespaces, template arguments and
 * parameters, "module::procedure" for Fortran, and no suffix of a compiler's clone.
 */
void name_readable(const char *symbol, char *name, size_t size);

/* How well a symbol answers to what a user typed. 0 is not at all, and more is better. */
unsigned name_match(const char *symbol, const char *wanted);
