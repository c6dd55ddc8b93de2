/* SPDX-License-Identifier: MIT */
#include "job/nvml.h"
#include "compat/linux.h"
#include "util/clock.h"
#include "util/fd.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_FD 3
#define PROCESSES_MAX 256
#define SAMPLES_MAX 1024

#define NVML_ERROR_NOT_FOUND 6
#define NVML_VALUE_NOT_AVAILABLE UINT64_MAX

/* nvmlProcessInfo_v2_t and nvmlProcessUtilizationSample_t. */
struct nvml_process {
	unsigned pid;
	uint64_t memory_bytes;
	unsigned instances[2];
};

struct nvml_sample {
	unsigned pid;
	uint64_t time_us;
	unsigned percent; /* of the time, in which it ran a kernel */
	unsigned others[3];
};

struct nvml {
	int (*init)(void);
	int (*count)(unsigned *ret);
	int (*device)(unsigned index, void **ret);
	int (*processes)(void *device, unsigned *n, struct nvml_process *ret);
	int (*samples)(void *device, struct nvml_sample *ret, unsigned *n, uint64_t since_us);
};

struct readings {
	struct nvml_reading items[PROCESSES_MAX];
	size_t n;
};

static void tell(struct nvml_reading reading)
{
	if (write(OUTPUT_FD, &reading, sizeof(reading)) < 0 && errno != EAGAIN)
		_exit(EXIT_SUCCESS);
}

static enum device_fault load(struct nvml *nvml)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);

	if (!library)
		return DEVICE_FAULT_NO_LIBRARY;

	*nvml = (struct nvml){
		dlsym(library, "nvmlInit_v2"),
		dlsym(library, "nvmlDeviceGetCount_v2"),
		dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
		dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v2"),
		dlsym(library, "nvmlDeviceGetProcessUtilization"),
	};
	if (!nvml->init || !nvml->count || !nvml->device || !nvml->processes || !nvml->samples)
		return DEVICE_FAULT_NO_LIBRARY;
	return nvml->init() == 0 ? DEVICE_FAULT_NONE : DEVICE_FAULT_FAILED;
}

static struct nvml_reading *reading_of(struct readings *readings, pid_t pid)
{
	FOREACH(reading, readings->items, readings->n)
		if (reading->pid == pid)
			return reading;
	if (readings->n == PROCESSES_MAX)
		return NULL;
	readings->items[readings->n] = (struct nvml_reading){ .pid = pid };
	return &readings->items[readings->n++];
}

/* A process that ran no kernel has no sample. One with several devices is told by the busiest. */
static void read_device(const struct nvml *nvml, void *device, uint64_t since_us, uint64_t span_ns,
                        struct readings *readings)
{
	struct nvml_process processes[PROCESSES_MAX];
	struct nvml_sample samples[SAMPLES_MAX];
	unsigned n_processes = PROCESSES_MAX, n_samples = SAMPLES_MAX;
	int r = nvml->samples(device, samples, &n_samples, since_us);

	if (nvml->processes(device, &n_processes, processes) != 0)
		return;

	FOREACH(process, processes, MIN(n_processes, PROCESSES_MAX)) {
		struct nvml_reading *reading = reading_of(readings, (pid_t)process->pid);
		uint64_t percent = 0, n = 0;

		if (!reading)
			continue;
		FOREACH(sample, samples, r == 0 ? MIN(n_samples, SAMPLES_MAX) : 0) {
			percent += sample->pid == process->pid ? MIN(sample->percent, 100) : 0;
			n += sample->pid == process->pid;
		}
		if (r == 0 || r == NVML_ERROR_NOT_FOUND)
			reading->span_ns = span_ns;
		reading->busy_ns = MAX(reading->busy_ns, span_ns * percent / (100 * MAX(n, 1)));
		if (process->memory_bytes != NVML_VALUE_NOT_AVAILABLE)
			reading->memory_bytes += process->memory_bytes;
	}
}

static void serve(void)
{
	struct nvml nvml;
	enum device_fault fault = load(&nvml);
	unsigned n_devices;

	while (!fault && nvml.count(&n_devices) == 0) {
		uint64_t since_us = clock_ns(CLOCK_REALTIME) / NS_PER_US;
		struct readings readings = { .n = 0 };
		void *device;

		tell((struct nvml_reading){ 0 });
		sleep(1);
		for (unsigned i = 0; i < n_devices; i++)
			if (nvml.device(i, &device) == 0)
				read_device(&nvml, device, since_us, NS_PER_S, &readings);
		FOREACH(reading, readings.items, readings.n)
			tell(*reading);
	}
	tell((struct nvml_reading){ .fault = fault ?: DEVICE_FAULT_FAILED });
}

/* A descriptor that the child kept would keep a breakpoint in the job, or its output open. */
static int start(struct nvml_provider *nvml)
{
	CLEANUP(closep) int ours = -1, theirs = -1;
	int ends[2];

	if (nvml->child > 0)
		return -EBUSY;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return -errno;
	ours = ends[0];
	theirs = ends[1];

	nvml->child = fork();
	if (nvml->child != 0)
		return nvml->child < 0 ? -errno : TAKE_FD(ours);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(theirs, OUTPUT_FD);
	for (int fd = 0, nothing = open("/dev/null", O_RDWR | O_CLOEXEC); fd < OUTPUT_FD; fd++)
		dup2(nothing, fd);
	compat_close_from(OUTPUT_FD + 1);
	serve();
	_exit(EXIT_SUCCESS);
}

static int open_handle(struct handle_provider *provider, const struct handle_request *request,
                       struct handle_reply *reply)
{
	struct nvml_provider *nvml = CONTAINER_OF(provider, struct nvml_provider, provider);
	int fd;

	if (request->kind != HANDLE_NVML)
		return nvml->rest->open(nvml->rest, request, reply);

	fd = start(nvml);
	*reply = (struct handle_reply){ fd >= 0, .fds = { fd } };
	return MIN(fd, 0);
}

void nvml_provider_init(struct nvml_provider *nvml, struct handle_provider *rest)
{
	*nvml = (struct nvml_provider){ { open_handle }, .rest = rest };
}

/* One that hangs in the driver may not die, so it is not waited for. */
void nvml_provider_done(struct nvml_provider *nvml)
{
	if (nvml->child > 0 && kill(nvml->child, SIGKILL) == 0)
		waitpid(nvml->child, NULL, WNOHANG);
}
