/* SPDX-License-Identifier: MIT */
#include "self.h"
#include "test.h"
#include <dlfcn.h>

#define KEEP __attribute__((noinline, used))

static struct self self;

static void set_up(void)
{
	self_init(&self);
}

static void tear_down(void)
{
	self_done(&self);
}

static KEEP const char *call_site(void)
{
	return (const char *)__builtin_return_address(0) - 1;
}

static inline __attribute__((always_inline)) const char *inlined_call_site(void)
{
	return call_site();
}

static bool locate(const void *code, struct source_line *ret)
{
	struct image *image = &self.space->image;

	return image->locate(image, self_sample_at(&self, code)->function, (uintptr_t)code, ret);
}

static void expect_line(const void *code, unsigned line)
{
	struct source_line found;

	ck_assert(locate(code, &found));
	ck_assert_str_eq(basename(found.file), "test-lookup.c");
	ck_assert_uint_eq(found.line, line);
}

START_TEST(an_instruction_has_its_line)
{
	expect_line(call_site(), __LINE__);
}

START_TEST(inlined_code_stands_at_its_call)
{
	expect_line(inlined_call_site(), __LINE__);
}

START_TEST(other_addresses_have_none)
{
	struct source_line found;

	ck_assert(!locate(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &found));
	ck_assert(!locate(&self, &found));
}

/* Without a function of that name in sight, glibc's would be taken before a library is loaded. */
START_TEST(a_symbol_kept_for_old_programs_is_not_found)
{
	ck_assert_ptr_null(space_function_named(self.space, "step"));
	ck_assert_ptr_nonnull(space_function_named(self.space, "regexec"));
}

/* The name matches less well than libc's does, as that of a Fortran procedure or a method would. */
static KEEP void sync_(void)
{
	__asm__ volatile("");
}

START_TEST(the_programs_own_function_comes_before_libcs)
{
	ck_assert_uint_eq(space_function_named(self.space, "sync")->start, (uintptr_t)sync_);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, an_instruction_has_its_line);
	tcase_add_test(tests, inlined_code_stands_at_its_call);
	tcase_add_test(tests, other_addresses_have_none);
	tcase_add_test(tests, a_symbol_kept_for_old_programs_is_not_found);
	tcase_add_test(tests, the_programs_own_function_comes_before_libcs);
}
