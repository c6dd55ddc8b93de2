/* SPDX-License-Identifier: MIT */
#include "source/live/devices.h"
#include "source/live/drm.h"
#include "util/clock.h"
#include "util/fd.h"
#include <unistd.h>

/* Reading costs a few microseconds for each of a process's descriptors. */
#define EVERY_NS NS_PER_S
#define PER_DESCRIPTOR_NS (5 * NS_PER_MS)

/* Starting NVML takes seconds where the driver is not persistent. */
#define NVML_PATIENCE_NS (10 * NS_PER_S)

struct user {
	struct drm_usage drm;
	uint64_t read_ns;
	bool on_nvidia;
	struct record_device nvml; /* since the last record */
};

void devices_init(struct devices *devices, struct intake *intake)
{
	*devices = (struct devices){ intake, MAP_OF(struct user), .nvml_fd = -1 };
}

void devices_done(struct devices *devices)
{
	map_done(&devices->users);
	if (devices->intake)
		closep(&devices->nvml_fd);
}

void devices_add(struct devices *devices, pid_t pid)
{
	map_ensure(&devices->users, pid);
}

/* Returns how many descriptors it has, or a negative errno. */
static int read_descriptors(struct intake *intake, pid_t pid, struct drm_usage *drm,
                            bool *ret_nvidia)
{
	CLEANUP(handle_reply_done) struct handle_reply reply = { 0 };
	struct handle_request request = { .kind = HANDLE_GPUS, .pid = pid, .tid = pid };
	int r = intake->provider->open(intake->provider, &request, &reply);
	char text[4096];

	if (r < 0)
		return r;

	FOREACH(fd, reply.fds, reply.n_fds)
		if (fd_read_text(*fd, text, sizeof(text)) > 0)
			drm_usage_add(drm, text);
	*ret_nvidia |= reply.gpus.nvidia;
	return (int)reply.gpus.descriptors;
}

static void take_nvml(struct devices *devices, const struct nvml_reading *reading)
{
	struct user *user = map_find(&devices->users, reading->pid);

	devices->nvml_fault =
		reading->fault <= DEVICE_FAULT_SILENT ? reading->fault : DEVICE_FAULT_FAILED;
	if (!user)
		return;
	user->nvml.source = DEVICE_SOURCE_NVML;
	user->nvml.span_ns += reading->span_ns;
	user->nvml.busy_ns += reading->busy_ns;
	user->nvml.memory_bytes = reading->memory_bytes;
}

static void hear_nvml(struct devices *devices, uint64_t now_ns)
{
	struct nvml_reading reading;
	ssize_t n;

	while ((n = read(devices->nvml_fd, &reading, sizeof(reading))) == sizeof(reading)) {
		take_nvml(devices, &reading);
		devices->nvml_heard_ns = now_ns;
	}
	if (n == 0) {
		devices->nvml_fault = devices->nvml_fault ?: DEVICE_FAULT_FAILED;
		closep(&devices->nvml_fd);
	} else if (now_ns - devices->nvml_heard_ns > NVML_PATIENCE_NS) {
		devices->nvml_fault = DEVICE_FAULT_SILENT;
	}
}

static void ask_for_nvml(struct devices *devices, pid_t pid, uint64_t now_ns)
{
	struct handle_request request = { .kind = HANDLE_NVML, .pid = pid, .tid = pid };

	devices->nvml_heard_ns = now_ns;
	devices->nvml_fd = handle_open_fd(devices->intake->provider, &request);
	devices->nvml_fault = devices->nvml_fd < 0 ? DEVICE_FAULT_NO_ACCESS : DEVICE_FAULT_NONE;
}

static int read_user(struct devices *devices, struct user *user, uint64_t now_ns)
{
	pid_t pid = (pid_t)map_key(user);
	struct record record = { RECORD_DEVICE, now_ns, pid, pid, .device = user->nvml };
	struct drm_usage drm = { 0 };
	int n = read_descriptors(devices->intake, pid, &drm, &user->on_nvidia);

	if (n < 0)
		return n;
	if (user->on_nvidia && devices->nvml_heard_ns == 0)
		ask_for_nvml(devices, pid, now_ns);

	if (user->on_nvidia)
		record.device.fault = devices->nvml_fault;
	else if (drm.n_clients > 0 && user->read_ns)
		record.device = (struct record_device){
			.source = DEVICE_SOURCE_DRM,
			.span_ns = now_ns - user->read_ns,
			.busy_ns = drm_busy_ns(&user->drm, &drm, now_ns - user->read_ns),
			.memory_bytes = drm.memory_bytes,
		};
	if (record.device.source || record.device.fault)
		queue_add(&devices->intake->queue, &record);

	user->drm = drm;
	user->read_ns = now_ns;
	user->nvml.span_ns = user->nvml.busy_ns = 0;
	return n;
}

void devices_read(struct devices *devices, uint64_t now_ns)
{
	uint64_t descriptors = 0, gone = 0;

	if (now_ns < devices->next_ns || devices->users.count == 0)
		return;

	if (devices->nvml_fd >= 0)
		hear_nvml(devices, now_ns);
	MAP_FOREACH(struct user, user, &devices->users) {
		int n = read_user(devices, user, now_ns);

		descriptors += MAX(n, 0);
		gone = n < 0 ? map_key(user) : gone;
	}
	map_remove(&devices->users, gone);
	devices->next_ns = now_ns + MAX(EVERY_NS, descriptors * PER_DESCRIPTOR_NS);
}
