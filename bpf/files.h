/* SPDX-License-Identifier: MIT */
#pragma once

/* The page cache's tracepoints name only an inode. These find the open file, which has the path. */

#include "kernel.h"
#include <linux/bpf.h>
#include <linux/ptrace.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define PAGE_SIZE 4096
#define MAPPINGS_DEPTH_MAX 8

/* That of the present system call, if it is read(), pread64(), readv(), preadv() or preadv2(). */
static __always_inline const struct file *file_being_read(struct task_struct *task)
{
	struct pt_regs user;
	struct file **table = BPF_CORE_READ(task, files, fdt, fd), *file;

	bpf_probe_read_kernel(&user, sizeof(user), (const void *)bpf_task_pt_regs(task));
	if ((user.orig_rax != 0 && user.orig_rax != 17 && user.orig_rax != 19 &&
	     user.orig_rax != 295 && user.orig_rax != 327) ||
	    (__u32)user.rdi >= BPF_CORE_READ(task, files, fdt, max_fds))
		return NULL;
	bpf_probe_read_kernel(&file, sizeof(void *), table + (__u32)user.rdi);
	return file;
}

/* That of a mapping of the page as data. It may be another process's, if of the same user. */
static __always_inline const struct file *
file_mapped_at(const struct task_struct *task, const struct address_space *cache, __u64 page)
{
	const struct rb_node *node = BPF_CORE_READ(cache, i_mmap.rb_root.rb_node);

#pragma clang loop unroll(disable)
	for (int depth = 0; node && depth < MAPPINGS_DEPTH_MAX; depth++) {
		const struct vm_area_struct *area =
			(const void *)((__u64)node -
		                       bpf_core_field_offset(struct vm_area_struct, shared));
		__u64 first = BPF_CORE_READ(area, vm_pgoff);
		__u64 size = BPF_CORE_READ(area, vm_end) - BPF_CORE_READ(area, vm_start);
		const struct file *file = BPF_CORE_READ(area, vm_file);

		if (page - first < size / PAGE_SIZE)
			return !(BPF_CORE_READ(area, vm_flags) & VM_EXEC) &&
			                       BPF_CORE_READ(file, f_cred, fsuid.val) ==
			                               BPF_CORE_READ(task, cred, fsuid.val)
			               ? file
			               : NULL;
		node = page < first ? BPF_CORE_READ(node, rb_left) : BPF_CORE_READ(node, rb_right);
	}
	return NULL;
}
