/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What glibc 2.28 and the headers of Linux 4.18 lack. Every build takes these, so there is one
 * path to test. A kernel without a call fails it with ENOSYS, and the caller does without.
 */

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <linux/mman.h> /* after the C library's */
#include <sched.h>

#ifndef CLONE_PIDFD
#define CLONE_PIDFD 0x1000
#endif
#ifndef MADV_PAGEOUT
#define MADV_PAGEOUT 21
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#ifndef PERF_PMU_TYPE_SHIFT
#define PERF_PMU_TYPE_SHIFT 32
#endif
#ifndef PERF_MEM_LVLNUM_CXL
#define PERF_MEM_LVLNUM_CXL 9
#endif
#ifndef PERF_RECORD_MISC_MMAP_BUILD_ID
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#endif

/* Where the headers have these, they are enumerators of the same value. */
#define PERF_FORMAT_LOST (1U << 4)
#define PERF_SAMPLE_BRANCH_HW_INDEX (1U << 17)
#define PERF_SAMPLE_BRANCH_COUNTERS (1U << 19)
#define PERF_SAMPLE_WEIGHT_STRUCT (1U << 24)

/* Older kernels ignore it. */
#define COMPAT_MS_NOSYMFOLLOW 256

/* As "KILL", or NULL. */
const char *compat_signal_name(uint64_t signal);

pid_t compat_gettid(void);
int compat_pidfd_open(pid_t pid);
int compat_process_madvise(int pidfd, const struct iovec *range, int advice);

/* Kills the child behind a pidfd, whatever signal it ends with, and waits for it. */
void compat_pidfd_end(int pidfd);

/* Opens a path as if the folder were the root, and never through a link of /proc. */
int compat_open_in_root(int root_fd, const char *path, int flags, bool follows_links);

/* Closes the descriptors from `first` up to, but without, `end`. */
void compat_close_range(unsigned first, unsigned end);

static inline void compat_close_from(unsigned first)
{
	compat_close_range(first, ~0U);
}

/* Whether the kernel can end a perf event at its thread's exec, as from Linux 5.13. */
bool compat_removes_on_exec(void);
void compat_set_remove_on_exec(struct perf_event_attr *attr);
