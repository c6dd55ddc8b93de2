/* SPDX-License-Identifier: MIT */

/* The privileged side, with the test as its own target. */

#include "kernel/advice/advice.h"
#include "kernel/advice/adviser.h"
#include "test.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIZE (8 * HUGE_PAGE_SIZE)

static struct advisee self;

static void fake_file(int *fd, const char *text)
{
	closep(fd);
	*fd = memfd_create("fake", MFD_CLOEXEC);
	ck_assert_int_eq(fd_write_all(*fd, text, strlen(text)), 0);
}

/* The state of the machine that runs the test must not matter. */
static void set_up(void)
{
	ck_assert_int_eq(advisee_init(&self, getpid(), quota_new_job(NULL), -1), 0);
	headroom_done(&self.headroom);
	fake_file(&self.headroom.meminfo_fd, "MemTotal: 8000000 kB\nMemAvailable: 4000000 kB\n");
}

static void tear_down(void)
{
	quota_unref(self.quota);
	advisee_done(&self);
}

static struct advice_result give(enum action_kind action, const char *start, uint64_t size)
{
	return advice_give(&self, &(struct advice_request){ 0, action, 1, (uintptr_t)start,
	                                                    (uintptr_t)start + size, 0 });
}

static char *map_anonymous(uint64_t size)
{
	char *memory = mmap(NULL, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	ck_assert_ptr_ne(memory, MAP_FAILED);
	return (char *)roundup((uintptr_t)memory, HUGE_PAGE_SIZE);
}

static char *map_file(char *at, uint64_t size)
{
	CLEANUP(closep) int fd = memfd_create("data", MFD_CLOEXEC);

	ck_assert_int_eq(ftruncate(fd, size), 0);
	return mmap(at, size, PROT_READ, MAP_SHARED | (at ? MAP_FIXED : 0), fd, 0);
}

START_TEST(collapses_only_what_is_resident_and_changes_no_byte)
{
	char *memory = map_anonymous(SIZE);
	struct advice_result result;
	unsigned char resident;

	memset(memory, 7, SIZE / 2);
	result = give(ACTION_KIND_HUGEPAGES, memory, SIZE);
	ck_assert_uint_eq(result.bytes, SIZE / 2);
	ck_assert(memory[0] == 7 && memcmp(memory, memory + 1, SIZE / 2 - 1) == 0);
	ck_assert_int_eq(mincore(memory + SIZE / 2, 1, &resident), 0);
	ck_assert_int_eq(resident & 1, 0);
}

START_TEST(skips_what_was_unmapped_or_remapped)
{
	char *memory = map_anonymous(SIZE);

	ck_assert_int_eq(give(ACTION_KIND_HUGEPAGES, memory, SIZE).error, -ENODATA);
	ck_assert_int_eq(give(ACTION_KIND_PREFETCH, memory, SIZE).error, -ENODATA);
	munmap(memory + SIZE / 2, HUGE_PAGE_SIZE);
	ck_assert_int_eq(give(ACTION_KIND_HUGEPAGES, memory, SIZE).error, -EFAULT);
	ck_assert_int_eq(give(ACTION_KIND_PREFETCH, memory, SIZE).error, -EFAULT);
	map_file(memory, SIZE);
	ck_assert_int_eq(give(ACTION_KIND_HUGEPAGES, memory, SIZE).error, -EFAULT);
	ck_assert_int_eq(give(ACTION_KIND_PREFETCH, memory, -SIZE).error, -EFAULT);
	ck_assert_int_eq(give(ACTION_KIND_PREFETCH, memory, -(uintptr_t)memory - 1).error, -EFAULT);
}

static int64_t fetch_from(const char *path)
{
	struct fetch fetch = { 1, { { 0, MIB, 0 } }, "" };

	ck_assert_ptr_nonnull(realpath(path, fetch.paths)
	                              ?: getcwd(fetch.paths, sizeof(fetch.paths)));
	return advice_fetch(&self, &fetch);
}

START_TEST(fetches_only_regular_files_that_are_there)
{
	char path[] = "fetched.XXXXXX";
	CLEANUP(closep) int fd = mkstemp(path);
	char *mapped = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, fd, 0);

	ck_assert_int_eq(fetch_from(path), MIB);
	ck_assert_uint_eq(give(ACTION_KIND_PREFETCH, mapped + MIB, MIB).bytes, MIB);
	unlink(path);
	ck_assert_int_eq(give(ACTION_KIND_PREFETCH, mapped, MIB).error, -ENOENT);
	ck_assert_int_eq(mkfifo(path, 0600), 0);
	ck_assert_int_eq(fetch_from(path), -ENOENT);
	unlink(path);
	ck_assert_int_eq(fetch_from("."), -ENOENT);
}

START_TEST(refuses_a_fetch_that_points_outside_itself)
{
	struct fetch fetch = { .n_ranges = FETCH_RANGES_MAX + 1 };

	ck_assert_int_eq(advice_fetch(&self, &fetch), -EINVAL);
	fetch = (struct fetch){ 1, { { 0, 1, sizeof(fetch.paths) } }, "" };
	ck_assert_int_eq(advice_fetch(&self, &fetch), -EINVAL);
	fetch.ranges[0].path = 0;
	memset(fetch.paths, 'x', sizeof(fetch.paths));
	ck_assert_int_eq(advice_fetch(&self, &fetch), -EINVAL);
}

START_TEST(backs_off_under_pressure)
{
	char *memory = map_anonymous(SIZE);

	fake_file(&self.headroom.pressure_fds[1], "some avg10=12.50 avg60=3.00\n");
	ck_assert_int_eq(give(ACTION_KIND_PREFETCH, memory, SIZE).error, -EBUSY);
	fake_file(&self.headroom.pressure_fds[1], "some avg10=0.50 avg60=30.00\n");
	ck_assert(!headroom_is_pressed(&self.headroom));
	fake_file(&self.headroom.meminfo_fd, "MemTotal: 8000000 kB\nMemAvailable: 300000 kB\n");
	ck_assert_int_eq(give(ACTION_KIND_PREFETCH, memory, SIZE).error, -EBUSY);
}

START_TEST(refuses_a_huge_file_range_outright)
{
	struct advice_result result =
		give(ACTION_KIND_PREFETCH, map_file(NULL, 64 * GIB), 64 * GIB);

	ck_assert_int_eq(result.error, -EDQUOT);
	ck_assert_uint_eq(result.bytes, 0);
}

START_TEST(caps_bytes_for_each_job_and_user)
{
	CLEANUP(quota_unrefp)
	struct quota *user = quota_new_user(), *a = quota_new_job(user), *b = quota_new_job(user),
		     *c = quota_new_job(user);
	uint64_t burst = QUOTA_BURST_S * QUOTA_JOB_RATE, now_ns = 100 * NS_PER_S;

	ck_assert(quota_take(a, burst, now_ns));
	ck_assert(!quota_take(a, MIB, now_ns));
	ck_assert(quota_take(b, burst, now_ns));
	ck_assert(!quota_take(c, MIB, now_ns));
	ck_assert(quota_take(a, QUOTA_JOB_RATE, now_ns + NS_PER_S));
	ck_assert(!quota_take(a, MIB, now_ns + NS_PER_S));
	ck_assert(!quota_take(c, UINT64_MAX, now_ns + NS_PER_S));
}

START_TEST(caps_processes)
{
	size_t entered = 0;

	while (quota_enter(self.quota))
		entered++;
	ck_assert_uint_eq(entered, QUOTA_JOB_PROCESSES);
	ck_assert_int_eq(
		adviser_open(getpid(), &(struct job_options){ .prefetch = true }, self.quota),
		-EUSERS);
	while (entered-- > 0)
		quota_leave(self.quota);
}

START_TEST(serves_only_the_advice_that_the_job_asked_for)
{
	CLEANUP(closep)
	int fd = adviser_open(getpid(), &(struct job_options){ .prefetch = true }, self.quota);
	struct advice_request request = { .action = ACTION_KIND_HUGEPAGES, .region = 9 };
	struct advice_result result;

	ck_assert_int_eq(adviser_open(getpid(), &(struct job_options){ 0 }, self.quota), -EPERM);
	ck_assert_int_eq(send(fd, &request, sizeof(request), 0), sizeof(request));
	ck_assert_int_eq(recv(fd, &result, sizeof(result), 0), sizeof(result));
	ck_assert_int_eq(result.error, -EPERM);
	ck_assert_uint_eq(result.request.region, 9);

	ck_assert_int_eq(send(fd, "short", 5, 0), 5);
	ck_assert_int_eq(recv(fd, &result, sizeof(result), 0), 0);
}

static void add_test_of(TCase *tests, enum action_kind action, const TTest *test)
{
	int error = advisee_init(&self, getpid(), quota_new_job(NULL), -1)
	                    ?: give(action, NULL, 0).error;

	/* The kernel may know the call, and have no huge page to give. */
	if (error == 0 && action == ACTION_KIND_HUGEPAGES) {
		char *page = aligned_alloc(HUGE_PAGE_SIZE, HUGE_PAGE_SIZE);

		if (!page ||
		    give(action, memset(page, 1, HUGE_PAGE_SIZE), HUGE_PAGE_SIZE).error == -ENOMEM)
			error = -ENOMEM;
		free(page);
	}
	tear_down();
	if (error < 0)
		skip_test(test, strerror(-error));
	else
		tcase_add_test(tests, test);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	add_test_of(tests, ACTION_KIND_HUGEPAGES,
	            collapses_only_what_is_resident_and_changes_no_byte);
	tcase_add_test(tests, fetches_only_regular_files_that_are_there);
	tcase_add_test(tests, refuses_a_fetch_that_points_outside_itself);
	tcase_add_test(tests, skips_what_was_unmapped_or_remapped);
	tcase_add_test(tests, backs_off_under_pressure);
	tcase_add_test(tests, refuses_a_huge_file_range_outright);
	tcase_add_test(tests, caps_bytes_for_each_job_and_user);
	tcase_add_test(tests, caps_processes);
	tcase_add_test(tests, serves_only_the_advice_that_the_job_asked_for);
}
