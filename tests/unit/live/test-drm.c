/* SPDX-License-Identifier: MIT */
#include "../test.h"
#include "source/live/drm.h"
#include <stdarg.h>
#include <stdio.h>

PRINTF(2, 3) static void add(struct drm_usage *usage, const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	drm_usage_add(usage, text);
}

static void add_timed(struct drm_usage *usage, int client, int compute_ns)
{
	add(usage,
	    "pos:\t0\ndrm-driver:\tamdgpu\ndrm-client-id:\t%d\ndrm-pdev:\t0000:08:00.0\n"
	    "drm-memory-vram:\t2048 KiB\ndrm-resident-vram:\t2 MiB\ndrm-resident-gtt:\t4096\n"
	    "drm-engine-gfx:\t5 ns\ndrm-engine-compute:\t%d ns\ndrm-engine-capacity-compute:\t4\n",
	    client, compute_ns);
}

START_TEST(clients_add_up_and_copies_of_a_descriptor_do_not)
{
	struct drm_usage before = { 0 }, now = { 0 };

	add_timed(&before, 7, 100);
	add_timed(&now, 7, 400);
	add_timed(&now, 7, 400);
	add_timed(&now, 71, 200);
	ck_assert_uint_eq(drm_busy_ns(&before, &now, 1000), 500);
	ck_assert_uint_eq(drm_busy_ns(&before, &now, 250), 250);
	ck_assert_uint_eq(drm_busy_ns(&now, &before, 1000), 0);
	ck_assert_uint_eq(now.memory_bytes, 2 * (2 * MIB + 4096));
}

START_TEST(cycles_count_against_their_own_clock)
{
	struct drm_usage usages[2] = { 0 };

	for (int i = 0; i < 2; i++)
		add(&usages[i],
		    "pos:\t0\ndrm-client-id:\t3\ndrm-cycles-ccs:\t%d\ndrm-total-cycles-ccs:\t%d\n",
		    10 + 25 * i, 900 + 100 * i);
	ck_assert_uint_eq(drm_busy_ns(&usages[0], &usages[1], 1000), 250);
}

START_TEST(a_driver_without_statistics_is_no_client)
{
	struct drm_usage usage = { 0 };

	add(&usage, "pos:\t0\nflags:\t02\n:\ndrm-engine-");
	ck_assert_uint_eq(usage.n_clients, 0);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, clients_add_up_and_copies_of_a_descriptor_do_not);
	tcase_add_test(tests, cycles_count_against_their_own_clock);
	tcase_add_test(tests, a_driver_without_statistics_is_no_client);
}
