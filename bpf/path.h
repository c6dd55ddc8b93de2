/* SPDX-License-Identifier: MIT */
#pragma once

/* A file's path under the current task's root. The kernel has a helper, but not for our hooks. */

#include "kernel.h"
#include "wire.h"
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PATH_STEPS_MAX 32
#define NAME_SIZE 256

/* The last name may begin anywhere within WIRE_PATH_SIZE. */
struct path_names {
	char text[WIRE_PATH_SIZE + NAME_SIZE];
};

struct path_walk {
	__u64 dentry;
	__u64 mount; /* its struct vfsmount */
	__u64 size;
};

/* Goes up by a name or a mount, and returns false if it cannot. Global, so that it is verified
 * once. */
__noinline int path_climb(struct path_walk *walk, struct path_names *names)
{
	const struct dentry *dentry;
	const struct mount *mount;
	__u64 offset = bpf_core_field_offset(struct mount, mnt), size;
	long n;

	if (!walk || !names)
		return false;
	dentry = (const struct dentry *)walk->dentry;
	mount = (const struct mount *)(walk->mount - offset);
	size = walk->size;
	if (size >= WIRE_PATH_SIZE)
		return false;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = (__u64)BPF_CORE_READ(mount, mnt_parent) + offset;
		return walk->mount != (__u64)mount + offset;
	}
	n = bpf_probe_read_kernel_str(names->text + size, NAME_SIZE,
	                              BPF_CORE_READ(dentry, d_name.name));
	walk->size = size + n;
	walk->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	return n > 0 && walk->dentry != (__u64)dentry;
}

/* Returns the size of the names, or 0 for a path that is too long or does not reach the root. */
static __always_inline __u32 path_copy(const struct file *file, const struct task_struct *task,
                                       struct path_names *names)
{
	struct path_walk walk = { (__u64)BPF_CORE_READ(file, f_path.dentry),
		                  (__u64)BPF_CORE_READ(file, f_path.mnt), 0 };
	__u64 root = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	__u64 root_mount = (__u64)BPF_CORE_READ(task, fs, root.mnt);

#pragma clang loop unroll(disable)
	for (int i = 0; i < PATH_STEPS_MAX; i++) {
		if (walk.dentry == root && walk.mount == root_mount)
			return walk.size < WIRE_PATH_SIZE ? walk.size : 0;
		if (!path_climb(&walk, names))
			break;
	}
	return 0;
}
