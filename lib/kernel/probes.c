/* SPDX-License-Identifier: MIT */
/*
 * The programs are loaded for a process's first job and go with its last. A job adds only its ring
 * and its page, under an id that is never used again.
 */

#include "kernel/probes.h"
#include "job.skel.h"
#include "kernel/attr.h"
#include "util/fd.h"
#include "wire.h"
#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

/* Each job has a thread of its own. The lock also covers our changes to `processes`. */
static struct {
	pthread_mutex_t lock;
	struct job_bpf *skeleton;
	size_t n_jobs;
	uint32_t last_job;
} programs = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct probes {
	struct job_bpf *skeleton;
	uint32_t job;
};

DEFINE_CLEANUP(struct job_bpf *, job_bpf__destroy);

static int explain(int code, struct error *error)
{
	if (code == -EPERM)
		return error_set(error, code, "BPF needs CAP_BPF and CAP_PERFMON");
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return error_set(error, code, "BPF needs a kernel with BTF");
	return error_set(error, code, "the kernel rejected the BPF programs: %m");
}

enum read_hooks {
	READS_BY_TRACEPOINTS,
	READS_BY_FUNCTIONS,
	READS_UNSEEN,
};

static int load(enum read_hooks hooks, struct job_bpf **ret)
{
	CLEANUP(job_bpf__destroyp) struct job_bpf *skeleton = NULL;
	struct stat namespace;
	int r;

	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return -errno;
	libbpf_set_print(NULL);
	skeleton = job_bpf__open();
	if (!skeleton)
		return -errno;
	if (namespace.st_ino != INITIAL_PID_NAMESPACE)
		skeleton->rodata->pid_namespace = namespace.st_ino;

	bpf_program__set_autoload(skeleton->progs.on_get_pages, hooks == READS_BY_TRACEPOINTS);
	bpf_program__set_autoload(skeleton->progs.on_map_pages, hooks == READS_BY_TRACEPOINTS);
	bpf_program__set_autoload(skeleton->progs.on_fault, hooks == READS_BY_TRACEPOINTS);
	bpf_program__set_autoload(skeleton->progs.in_read, hooks == READS_BY_FUNCTIONS);
	bpf_program__set_autoload(skeleton->progs.in_map_pages, hooks == READS_BY_FUNCTIONS);
	r = job_bpf__load(skeleton);
	if (r == 0)
		r = job_bpf__attach(skeleton);
	if (r == 0)
		*ret = TAKE_PTR(skeleton);
	return r;
}

static int join_programs(struct probes *probes)
{
	int r = 0;

	pthread_mutex_lock(&programs.lock);
	for (enum read_hooks hooks = 0; !programs.skeleton && hooks <= READS_UNSEEN; hooks++)
		r = load(hooks, &programs.skeleton);
	if (programs.skeleton) {
		*probes = (struct probes){ programs.skeleton, ++programs.last_job };
		programs.n_jobs++;
	}
	pthread_mutex_unlock(&programs.lock);
	return r;
}

/* Takes the descriptor of a new map, or a negative errno. */
static int add_map(struct probes *probes, const struct bpf_map *by_job, int fd,
                   struct handle_reply *reply)
{
	if (fd < 0)
		return fd;
	reply->fds[reply->n_fds++] = fd;
	return bpf_map_update_elem(bpf_map__fd(by_job), &probes->job, &fd, BPF_NOEXIST);
}

static int add_job(struct probes *probes, struct handle_reply *reply)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
	int r = add_map(probes, probes->skeleton->maps.rings,
	                bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, WIRE_RING_SIZE, NULL),
	                reply);

	if (r < 0)
		return r;
	return add_map(probes, probes->skeleton->maps.pages,
	               bpf_map_create(BPF_MAP_TYPE_ARRAY, "page", sizeof(uint32_t),
	                              sizeof(struct wire_shared), 1, &mappable),
	               reply);
}

int probes_new(struct probes **ret, struct handle_reply *reply, struct error *error)
{
	struct probes *probes = calloc(1, sizeof(*probes));
	int r = probes ? join_programs(probes) : -ENOMEM;

	if (probes && probes->skeleton)
		r = add_job(probes, reply);
	if (r < 0) {
		probes_free(probes);
		handle_reply_done(reply);
		return explain(r, error);
	}
	*ret = probes;
	return 0;
}

static uint32_t *place_of(struct wire_process *process, uint32_t job)
{
	FOREACH(place, process->jobs, WIRE_JOBS_MAX)
		if (*place == job)
			return place;
	return NULL;
}

/* Puts one job in the place of another among a process's jobs. Either may be 0, for none. */
static int replace_job(const struct probes *probes, pid_t pid, uint32_t old, uint32_t new)
{
	static const uint32_t no_jobs[WIRE_JOBS_MAX];
	int fd = bpf_map__fd(probes->skeleton->maps.processes);
	struct wire_process process = { 0 };
	bool known = bpf_map_lookup_elem(fd, &pid, &process) == 0;
	uint32_t *place = place_of(&process, old);

	if (new != 0 && place_of(&process, new))
		return 0;
	if (!place)
		return -EUSERS;
	*place = new;
	if (memcmp(process.jobs, no_jobs, sizeof(no_jobs)) == 0)
		return bpf_map_delete_elem(fd, &pid);
	return bpf_map_update_elem(fd, &pid, &process, known ? BPF_EXIST : BPF_NOEXIST);
}

int probes_follow(struct probes *probes, pid_t pid)
{
	int r;

	/* A fork or an exit may come between the look and the change. */
	pthread_mutex_lock(&programs.lock);
	do
		r = replace_job(probes, pid, 0, probes->job);
	while (r == -EEXIST || r == -ENOENT);
	pthread_mutex_unlock(&programs.lock);
	return r;
}

void probes_forget(struct probes *probes, pid_t pid)
{
	pthread_mutex_lock(&programs.lock);
	replace_job(probes, pid, probes->job, 0);
	pthread_mutex_unlock(&programs.lock);
}

/* Deleting an inner map waits for the programs that run. After that, no fork passes the job on. */
static void remove_job(struct probes *probes)
{
	int fd = bpf_map__fd(probes->skeleton->maps.processes), r;
	pid_t pid, next = 0;

	bpf_map_delete_elem(bpf_map__fd(probes->skeleton->maps.pages), &probes->job);
	bpf_map_delete_elem(bpf_map__fd(probes->skeleton->maps.rings), &probes->job);
	for (r = bpf_map_get_next_key(fd, NULL, &pid); r == 0; pid = next) {
		r = bpf_map_get_next_key(fd, &pid, &next);
		probes_forget(probes, pid);
	}
}

static void leave_programs(struct probes *probes)
{
	pthread_mutex_lock(&programs.lock);
	if (programs.n_jobs > 1) {
		pthread_mutex_unlock(&programs.lock);
		remove_job(probes);
		pthread_mutex_lock(&programs.lock);
	}
	if (--programs.n_jobs == 0)
		job_bpf__destroy(TAKE_PTR(programs.skeleton));
	pthread_mutex_unlock(&programs.lock);
}

void probes_free(struct probes *probes)
{
	if (probes && probes->skeleton)
		leave_programs(probes);
	free(probes);
}

int probes_open_clock(struct probes *probes, pid_t tid, uint64_t period_ns)
{
	struct perf_event_attr attr = attr_clock(period_ns, probes->job);
	CLEANUP(closep) int fd = attr_open(&attr, tid, -1);

	if (fd < 0)
		return fd;

	/* Not by a link: that would be a second descriptor a thread, held by the broker. */
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(probes->skeleton->progs.on_timer)) <
	    0)
		return -errno;
	return TAKE_FD(fd);
}
