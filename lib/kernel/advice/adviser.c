/* SPDX-License-Identifier: MIT */
#include "kernel/advice/adviser.h"
#include "kernel/advice/advice.h"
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
	bool prefetch;
	bool hugepages;
};

static void adviser_free(struct adviser *adviser)
{
	advisee_done(&adviser->advisee);
	quota_leave(adviser->quota);
	closep(&adviser->socket_fd);
	free(adviser);
}
DEFINE_CLEANUP(struct adviser *, adviser_free);

static bool serve(struct adviser *adviser)
{
	struct advice_request request;
	struct advice_result outcome = { .error = -EPERM }, reply;

	if (TEMP_FAILURE_RETRY(recv(adviser->socket_fd, &request, sizeof(request), MSG_TRUNC)) !=
	    sizeof(request))
		return false;

	if ((request.action == ACTION_KIND_PREFETCH && adviser->prefetch) ||
	    (request.action == ACTION_KIND_HUGEPAGES && adviser->hugepages))
		outcome = advice_give(&adviser->advisee, &request);

	memset(&reply, 0, sizeof(reply)); /* the padding too: it goes to a less trusted process */
	reply.request = request;
	reply.bytes = outcome.bytes;
	reply.error = outcome.error;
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
	sigset_t all;
	int r;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	r = pthread_attr_setsigmask_np(&attributes, &all)
	            ?: pthread_create(&thread, &attributes, run, adviser);
	pthread_attr_destroy(&attributes);
	return -r;
}

int adviser_open(pid_t pid, const struct job_options *options, struct quota *quota)
{
	CLEANUP(adviser_freep) struct adviser *adviser = NULL;
	CLEANUP(closep) int near_fd = -1, far_fd = -1;
	int pair[2], r;

	if (!options->prefetch && !options->hugepages)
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
		.prefetch = options->prefetch,
		.hugepages = options->hugepages,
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
