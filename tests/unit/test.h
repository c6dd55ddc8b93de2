/* SPDX-License-Identifier: MIT */
#pragma once

#include <check.h>

/* Each test program defines this, and adds its tests to the case. */
void add_tests(TCase *tests);

/* For add_tests(), in place of a test that cannot run here. scripts/test counts these. */
void skip_test(const TTest *test, const char *reason);
