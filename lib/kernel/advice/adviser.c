/* SPDX-License-Identifier: MIT */
#include "kernel/advice/adviser.h"
#include "kernel/advice/advice.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define STACK_SIZE (256 * KIB)

struct adviser {
	struct advisee advisee;
	struct quota *quota; /* entered */
	int socket_fd;
	bool allowed[ACTION_KIND_DEMOTE + 1];
};

static void adviser_free(struct adviser *adviser)
{
	advisee_done(&adviser->advisee);
	quota_leave(adviser->quota);
	closep(&adviser->socket_fd);
	free(adviser);
}
DEFINE_CLEANUP(struct adviser *, adviser_free);

static struct advice_result carry_out(struct adviser *adviser, const struct advice_request *request,
                                      const struct fetch *fetch)
{
	int64_t r;

	if ((size_t)request->action >= ELEMENTSOF(adviser->allowed) ||
	    !adviser->allowed[fetch ? ACTION_KIND_PREFETCH : request->action])
		return (struct advice_result){ .error = -EPERM };
	if (!fetch)
		return advice_give(&adviser->advisee, request);

	r = advice_fetch(&adviser->advisee, fetch);
	return (struct advice_result){ .bytes = MAX(r, 0), .error = (int)MIN(r, 0) };
}

static bool serve(struct adviser *adviser)
{
	struct advice_message message;
	ssize_t size =
		TEMP_FAILURE_RETRY(recv(adviser->socket_fd, &message, sizeof(message), MSG_TRUNC));
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	struct advice_result outcome, reply;

	if (size != sizeof(message) && size != sizeof(message.request))
		return false;
	outcome = carry_out(adviser, &message.request,
	                    size == sizeof(message) ? &message.fetch : NULL);

	memset(&reply, 0, sizeof(reply)); /* the padding too: it goes to a less trusted process */
	memcpy(&reply.request, &message.request, sizeof(reply.request));
	reply.bytes = outcome.bytes;
	reply.error = outcome.error;
	reply.elapsed_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
	return TEMP_FAILURE_RETRY(send(adviser->socket_fd, &reply, sizeof(reply), MSG_NOSIGNAL)) >
	       0;
}

static void *run(void *adviser)
{
	while (serve(adviser))
		;
	adviser_free(adviser);
	return NULL;
}

static int start_thread(struct adviser *adviser)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all, before;
	int r;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	r = pthread_create(&thread, &attributes, run, adviser);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -r;
}

int adviser_open(pid_t pid, const struct job_options *options, struct quota *quota)
{
	CLEANUP(adviser_freep) struct adviser *adviser = NULL;
	CLEANUP(closep) int near_fd = -1, far_fd = -1;
	int pair[2], r;

	if (!job_options_act(options))
		return -EPERM;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	near_fd = pair[0];
	far_fd = pair[1];

	adviser = malloc(sizeof(*adviser));
	if (!adviser)
		return -ENOMEM;
	*adviser = (struct adviser){
		.socket_fd = TAKE_FD(near_fd),
		.allowed = { [ACTION_KIND_PREFETCH] = options->prefetch,
		             [ACTION_KIND_HUGEPAGES] = options->hugepages,
		             [ACTION_KIND_DEMOTE] = options->demote },
	};
	r = advisee_init(&adviser->advisee, pid, quota, adviser->socket_fd);
	if (r < 0)
		return r;
	if (!quota_enter(quota))
		return -EUSERS;

	adviser->quota = quota;
	r = start_thread(adviser);
	if (r < 0)
		return r;

	adviser = NULL;
	return TAKE_FD(far_fd);
}
