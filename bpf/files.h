/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Reports what a job reads of files. The page cache's tracepoints name only an inode, so the open
 * file, which has the path, is found by other ways.
 */

#include "member.h"
#include "path.h"
#include <linux/bpf.h>
#include <linux/ptrace.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define MAPPINGS_DEPTH_MAX 8

/* The kernel maps so many pages around one that is faulted in, by default. */
#define FAULT_AROUND_PAGES 16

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

struct extent {
	__u64 address; /* of the struct file */
	__u64 file;
	__u64 file_size;
	__u64 start;
	__u64 end;
};

/* Global, so that it is verified once. */
__noinline int report_read(const struct extent *extent, __u64 place)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);
	__s32 pid = thread ? thread->pid : 0;
	const struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);
	__u64 now_ns = bpf_ktime_get_ns();
	struct wire_read *read;
	struct outlet outlet;
	struct run *run;
	__u32 reads;

	if (!extent || !thread || !process || place >= WIRE_JOBS_MAX ||
	    !outlet_find(thread, process, place, &outlet))
		return 0;

	run = &outlet.view->run;
	reads = run->file == extent->file ? run->reads : 0;
	if (reads > 0 && extent->start >= run->start && extent->start <= run->end &&
	    now_ns - run->told_ns < READ_JOINED_NS) {
		run->end = extent->end > run->end ? extent->end : run->end;
		return 0;
	}
	if (outlet_fill(&outlet) >= FILL_STACKS ||
	    !ration_take(&outlet.page->reads, now_ns, READ_INTERVAL_NS, READ_BURST))
		return 0;

	if (reads % READ_PATH_EVERY == 0) {
		read = record_begin(&outlet, WIRE_READ, sizeof(*read) + sizeof(struct path_names),
		                    FILL_SAMPLES, thread);
		if (!read)
			return 0;
		read->path_size = path_copy((const struct file *)extent->address, task,
		                            (struct path_names *)read->path);
	} else {
		read = record_begin(&outlet, WIRE_READ, sizeof(*read), FILL_SAMPLES, thread);
		if (!read)
			return 0;
		read->path_size = 0;
	}
	read->header.time_ns = now_ns;
	read->file = extent->file;
	read->file_size = extent->file_size;
	read->offset = extent->start;
	read->bytes = extent->end - extent->start;
	read->earlier_bytes = run->end - run->told_end;
	*run = (struct run){ extent->file, extent->start, extent->end,
		             extent->end,  now_ns,        reads + 1 };
	record_submit(&outlet, read, now_ns, false);
	return 0;
}

/* The scheduler's programs may interrupt this, so it leaves the thread's clocks alone. */
static __always_inline void note_read(const struct file *file, const struct address_space *cache,
                                      __u64 start, __u64 end)
{
	const struct inode *inode = BPF_CORE_READ(cache, host);
	struct extent extent = { (__u64)file, .file_size = BPF_CORE_READ(inode, i_size),
		                 .start = start };

	extent.end = end < extent.file_size ? end : extent.file_size;
	if (!file || extent.file_size < READ_FILE_SIZE_MIN || start >= extent.end)
		return;

	extent.file = BPF_CORE_READ(inode, i_ino) * 0x9e3779b97f4a7c15 +
	              ((__u64)BPF_CORE_READ(inode, i_sb, s_dev) << 32 |
	               BPF_CORE_READ(inode, i_generation));
#pragma clang loop unroll(disable)
	for (__u64 place = 0; place < WIRE_JOBS_MAX; place++)
		report_read(&extent, place);
}

/* Global, so that it is verified once. */
__noinline int note_fault(__u64 cache_address, __u64 first, __u64 last)
{
	const struct address_space *cache = (const void *)cache_address;
	struct task_struct *task = bpf_get_current_task_btf();

	if (thread_find(task))
		note_read(file_mapped_at(task, cache, first), cache, first * PAGE_SIZE,
		          (last + 1) * PAGE_SIZE);
	return 0;
}

/* Reads are seen through these three from Linux 6.12, and before that through the last two. */
SEC("tp_btf/mm_filemap_get_pages")
int BPF_PROG(on_get_pages, struct address_space *cache, unsigned long first, unsigned long last)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (thread_find(task))
		note_read(file_being_read(task), cache, first * PAGE_SIZE, (last + 1) * PAGE_SIZE);
	return 0;
}

/* An address can be passed on as a number only by way of memory. */
static __always_inline __u64 number_of(const void *pointer)
{
	__u64 number;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

SEC("tp_btf/mm_filemap_map_pages")
int BPF_PROG(on_map_pages, struct address_space *cache, unsigned long first, unsigned long last)
{
	return note_fault(number_of(cache), first, last);
}

SEC("tp_btf/mm_filemap_fault")
int BPF_PROG(on_fault, struct address_space *cache, unsigned long page)
{
	return note_fault(number_of(cache), page & -FAULT_AROUND_PAGES,
	                  page | (FAULT_AROUND_PAGES - 1));
}

SEC("fentry/filemap_read")
int BPF_PROG(in_read, struct kiocb *request, struct iov_iter *destination)
{
	if (thread_find(bpf_get_current_task_btf()))
		note_read((void *)number_of(request->ki_filp), request->ki_filp->f_mapping,
		          request->ki_pos, request->ki_pos + destination->count);
	return 0;
}

SEC("fentry/filemap_map_pages")
int BPF_PROG(in_map_pages, struct vm_fault *fault, unsigned long first, unsigned long last)
{
	return note_fault(number_of(fault->vma->vm_file->f_mapping), first, last);
}
