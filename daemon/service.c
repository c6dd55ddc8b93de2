/* SPDX-License-Identifier: MIT */

/* The daemon's life: signals, and what it tells and takes from systemd. */

#include "service.h"
#include "kernel/namespace.h"
#include "listener.h"
#include "log.h"
#include "upkeep.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* For workers to send their summaries, and clients to take them. */
#define STOP_GRACE_NS (5 * NS_PER_S)

struct service {
	sd_event *event;
	struct manager *manager;
	struct listener listener;
	const char *config_path;
	struct state state;
	struct upkeep upkeep;
	bool out_of_time;
};

static void service_done(struct service *service)
{
	listener_done(&service->listener);
	upkeep_done(&service->upkeep);
	manager_free(service->manager);
	sd_event_unref(service->event);
	state_done(&service->state);
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
	struct service *service = context;
	struct error error;

	sd_notify(false, "RELOADING=1");
	if (config_load(service->config_path, &service->manager->config, &error) < 0)
		log_line(LOG_ERR, "%s (the old settings stay in force)", error.message);
	else
		log_line(LOG_INFO, "reloaded the settings");
	upkeep_restart(&service->upkeep);
	sd_notify(false, "READY=1");
	return 0;
}

static int on_grace_over(sd_event_source *source, uint64_t usec, void *context)
{
	((struct service *)context)->out_of_time = true;
	return 0;
}

static int on_stop(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
	struct service *service = context;

	sd_notify(false, "STOPPING=1");
	listener_done(&service->listener);
	service->out_of_time =
		service->manager->stopping ||
		sd_event_add_time(service->event, NULL, CLOCK_MONOTONIC,
	                          (clock_ns(CLOCK_MONOTONIC) + STOP_GRACE_NS) / NS_PER_US, 0,
	                          on_grace_over, service) < 0;
	manager_stop(service->manager);
	return 0;
}

static void resume_job(void *manager, const struct attachment *attachment)
{
	struct error error;
	struct job *job;

	if (manager_attach(manager, attachment, &job, &error) < 0)
		log_line(LOG_NOTICE, "the job of process %d does not resume: %s", attachment->pid,
		         error.message);
}

static void prepare_process(void)
{
	struct rlimit files;
	sigset_t handled;

	sigemptyset(&handled);
	sigaddset(&handled, SIGCHLD);
	sigaddset(&handled, SIGHUP);
	sigaddset(&handled, SIGINT);
	sigaddset(&handled, SIGTERM);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}

	/*
	 * A gate that loads BPF needs megabytes for a moment. Left to itself, glibc would keep that
	 * much in an arena for each thread.
	 */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
}

static int service_init(struct service *service, const struct config *config)
{
	int r;

	r = sd_event_new(&service->event);
	if (r >= 0)
		r = sd_event_set_watchdog(service->event, true);
	if (r >= 0)
		r = sd_event_add_signal(service->event, NULL, SIGHUP, on_reload, service);
	if (r >= 0)
		r = sd_event_add_signal(service->event, NULL, SIGINT, on_stop, service);
	if (r >= 0)
		r = sd_event_add_signal(service->event, NULL, SIGTERM, on_stop, service);
	if (r >= 0)
		r = manager_new(service->event, config, &service->state, &service->manager);
	return r < 0 ? r : upkeep_init(&service->upkeep, service->manager);
}

/* The socket that systemd has passed, or -ENOENT. */
static int take_socket(void)
{
	int n = sd_listen_fds(true), found = -ENOENT;

	for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + n; fd++)
		if (found < 0 && sd_is_socket(fd, AF_UNIX, SOCK_STREAM, true) > 0)
			found = fd;
		else
			close(fd);
	return found;
}

static bool service_is_finished(const struct service *service)
{
	return service->out_of_time ||
	       (service->manager->stopping && TAILQ_EMPTY(&service->manager->jobs));
}

int service_run(const struct config *config, const char *config_path, const char *socket_path,
                const char *state_path, struct error *error)
{
	CLEANUP(service_done)
	struct service service = { .config_path = config_path, .state = STATE_NONE };
	int r;

	/* Who may see what is read from /proc, so there must be no doubt whose files those are. */
	if (namespace_proc_depth() != 0)
		return error_set(error, -ENOENT,
		                 "/proc is not that of this pid namespace; mount one with "
		                 "'mount -t proc proc /proc'");
	r = state_open(&service.state, state_path, error);
	if (r < 0)
		return r;
	prepare_process();
	r = service_init(&service, config);
	if (r < 0)
		return error_set(error, r, "cannot start: %m");
	r = listener_init(&service.listener, service.manager, take_socket(), socket_path, error);
	if (r < 0)
		return r;
	store_restore(service.state.running_fd, resume_job, service.manager);

	log_line(LOG_INFO, "version " PHASED_VERSION " listens on %s",
	         service.listener.path ? socket_path : "the socket that it was given");
	sd_notify(false, "READY=1");

	while (!service_is_finished(&service)) {
		r = sd_event_run(service.event, UINT64_MAX);
		if (r < 0)
			return error_set(error, r, "the event loop failed: %m");
		manager_settle(service.manager);
		upkeep_settle(&service.upkeep);
	}
	return 0;
}
