/* SPDX-License-Identifier: MIT */
#include "test.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* Only a guard against hangs: tests must hold on a loaded machine. */
#define TIMEOUT_S 300

void skip_test(const TTest *test, const char *reason)
{
	printf("Skipped: %s: %s\n", test->name, reason);
	fflush(stdout); /* or each test's process would print it again */
}

int main(void)
{
	Suite *suite = suite_create(program_invocation_short_name);
	TCase *tests = tcase_create("all");
	SRunner *runner = srunner_create(suite);
	int failed;

	tcase_set_timeout(tests, TIMEOUT_S);
	add_tests(tests);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
