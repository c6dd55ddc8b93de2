/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The few members of the kernel's types that the programs read. libbpf finds each by name in the
 * running kernel's BTF, so their order here means nothing, and building needs no kernel headers
 * beyond the user-space ones.
 */

#include <linux/types.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define TASK_RUNNING 0
#define BINPRM_FLAGS_ENFORCE_NONDUMP 1
#define PID_NAMESPACE_LEVELS 33
#define SIGNAL_GROUP_EXIT 4
#define VM_EXEC 4
#define USER32_CODE_SEGMENT 0x23
#define USER64_CODE_SEGMENT 0x33

typedef struct {
	int counter;
} KERNEL_TYPE atomic_t;

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[];
} KERNEL_TYPE;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned int flags;
	struct mm_struct *oom_mm;
} KERNEL_TYPE;

struct task_io_accounting {
	__u64 rchar;
	__u64 wchar;
} KERNEL_TYPE;

struct thread_struct {
	unsigned long fsbase;
} KERNEL_TYPE;

struct qstr {
	const unsigned char *name;
} KERNEL_TYPE;

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
} KERNEL_TYPE;

struct vfsmount {
	struct dentry *mnt_root;
} KERNEL_TYPE;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
} KERNEL_TYPE;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} KERNEL_TYPE;

struct fs_struct {
	struct path root;
} KERNEL_TYPE;

struct super_block {
	__u32 s_dev;
} KERNEL_TYPE;

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
} KERNEL_TYPE;

struct rb_node {
	struct rb_node *rb_right;
	struct rb_node *rb_left;
} KERNEL_TYPE;

struct rb_root {
	struct rb_node *rb_node;
} KERNEL_TYPE;

struct rb_root_cached {
	struct rb_root rb_root;
} KERNEL_TYPE;

struct address_space {
	struct inode *host;
	struct rb_root_cached i_mmap;
} KERNEL_TYPE;

typedef struct {
	__u32 val;
} KERNEL_TYPE kuid_t;

struct cred {
	kuid_t fsuid;
} KERNEL_TYPE;

struct file {
	struct path f_path;
	struct address_space *f_mapping;
	const struct cred *f_cred;
} KERNEL_TYPE;

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
} KERNEL_TYPE;

struct files_struct {
	struct fdtable *fdt;
} KERNEL_TYPE;

struct kiocb {
	struct file *ki_filp;
	long long ki_pos;
} KERNEL_TYPE;

struct iov_iter {
	unsigned long count;
} KERNEL_TYPE;

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
	struct {
		struct rb_node rb;
	} KERNEL_TYPE shared;
} KERNEL_TYPE;

struct vm_fault {
	struct vm_area_struct *vma;
} KERNEL_TYPE;

struct task_struct {
	unsigned int __state;
	unsigned int in_execve : 1;
	int exit_code;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct fs_struct *fs;
	struct files_struct *files;
	const struct cred *cred;
	__u64 utime;
	__u64 stime;
	unsigned long min_flt;
	unsigned long maj_flt;
	struct task_io_accounting ioac;
	char comm[16];
	struct thread_struct thread;
} KERNEL_TYPE;

/* The suffix keeps it apart from the user-space type. libbpf ignores it. */
struct perf_event_attr___kernel {
	__u64 config1;
} KERNEL_TYPE;

struct perf_event {
	struct perf_event_attr___kernel attr;
} KERNEL_TYPE;

struct bpf_perf_event_data_kern {
	struct perf_event *event;
} KERNEL_TYPE;

struct linux_binprm {
	unsigned int secureexec : 1;
	unsigned int interp_flags;
} KERNEL_TYPE;
