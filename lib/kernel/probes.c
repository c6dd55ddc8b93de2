/* SPDX-License-Identifier: MIT */
#include "kernel/probes.h"
#include "job.skel.h"
#include "wire.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

struct probes {
	struct job_bpf *skeleton;
};

static int explain(int code, struct error *error)
{
	if (code == -EPERM)
		return error_set(error, code, "BPF needs CAP_BPF and CAP_PERFMON");
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return error_set(error, code, "BPF needs a kernel with BTF");
	return error_set(error, code, "the kernel rejected the BPF programs: %m");
}

static int share_map(const struct bpf_map *map, struct handle_reply *reply)
{
	int fd = fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	reply->fds[reply->n_fds++] = fd;
	return 0;
}

/* Each load reads the kernel's BTF, some 10 MiB, so a burst of attaches takes turns. */
static int load_in_turn(struct job_bpf *skeleton)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	int r;

	pthread_mutex_lock(&turn);
	r = job_bpf__load(skeleton);
	pthread_mutex_unlock(&turn);
	return r;
}

static int load(struct probes *probes, struct handle_reply *reply)
{
	struct stat namespace;
	int r;

	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return -errno;
	libbpf_set_print(NULL);
	probes->skeleton = job_bpf__open();
	if (!probes->skeleton)
		return -errno;
	if (namespace.st_ino != INITIAL_PID_NAMESPACE)
		probes->skeleton->rodata->pid_namespace = namespace.st_ino;

	r = load_in_turn(probes->skeleton);
	if (r == 0)
		r = job_bpf__attach(probes->skeleton);
	if (r == 0)
		r = share_map(probes->skeleton->maps.ring, reply);
	if (r == 0)
		r = share_map(probes->skeleton->maps.shared, reply);
	return r;
}

int probes_new(struct probes **ret, struct handle_reply *reply, struct error *error)
{
	struct probes *probes = calloc(1, sizeof(*probes));
	int r = probes ? load(probes, reply) : -ENOMEM;

	if (r < 0) {
		probes_free(probes);
		handle_reply_done(reply);
		return explain(r, error);
	}
	*ret = probes;
	return 0;
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	job_bpf__destroy(probes->skeleton);
	free(probes);
}

int probes_follow(struct probes *probes, pid_t pid)
{
	const struct wire_process_totals zeros = { 0 };
	int r = bpf_map__update_elem(probes->skeleton->maps.processes, &pid, sizeof(pid), &zeros,
	                             sizeof(zeros), BPF_NOEXIST);

	return r == -EEXIST ? 0 : r;
}

void probes_forget(struct probes *probes, pid_t pid)
{
	bpf_map__delete_elem(probes->skeleton->maps.processes, &pid, sizeof(pid), 0);
}

int probes_attach_clock(struct probes *probes, int event_fd)
{
	int program_fd = bpf_program__fd(probes->skeleton->progs.on_timer);

	/* Not by a link: that would be a second descriptor a thread, held by the broker. */
	return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0 ? -errno : 0;
}
