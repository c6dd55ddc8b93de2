/* SPDX-License-Identifier: MIT */
#include "history.h"
#include "event/tree.h"
#include "insight/digest.h"
#include "log/writer.h"
#include "relay.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* For one user, and in one reply. It keeps a turn of the event loop under a tenth of a second. */
#define JOBS_MAX 4096

#define ID_LENGTH (JOB_ID_SIZE - 1)

struct path {
	char text[64];
};

struct past {
	uid_t uid;
	char id[JOB_ID_SIZE];
	uint64_t changed_ns;
	uint64_t bytes;
	bool running;
};

struct pasts {
	struct past *items;
	size_t n;
	size_t capacity;
	bool too_large;
};

static void pasts_done(struct pasts *pasts)
{
	free(pasts->items);
}

static struct path path_of(uid_t uid, const char *job_id, const char *suffix)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "%u/%s%s", uid, job_id, suffix);
	return path;
}

static bool is_id(const char *text, const char *suffix)
{
	return strspn(text, "0123456789abcdef") == ID_LENGTH && streq(text + ID_LENGTH, suffix);
}

int history_create(int history_fd, uid_t uid, const char *job_id, int *ret_log, int *ret_digest)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	CLEANUP(closep) int log_fd = -1;

	mkdirat(history_fd, path_of(uid, "", "").text, 0700);
	log_fd = openat(history_fd, path_of(uid, job_id, LOG_SUFFIX).text, flags, 0600);
	if (log_fd < 0)
		return -errno;
	*ret_digest = openat(history_fd, path_of(uid, job_id, DIGEST_SUFFIX).text, flags, 0600);
	if (*ret_digest < 0)
		return -errno;
	*ret_log = TAKE_FD(log_fd);
	return 0;
}

/* Gives each user that has a folder, or once the single one. Start `*folder` from NULL. */
static bool next_user(const struct history *history, uid_t wanted, DIR **folder, uid_t *ret)
{
	const struct dirent *entry;

	*folder = *folder ?: folder_list(history->fd, ".");
	while (*folder && (entry = readdir(*folder)))
		if (sscanf(entry->d_name, "%u", ret) == 1 &&
		    (wanted == HISTORY_EVERYONE || wanted == *ret))
			return true;
	return false;
}

int history_open(const struct history *history, uid_t uid, const char *job_id)
{
	CLEANUP(closedirp) DIR *users = NULL;

	for (uid_t user; is_id(job_id, "") && next_user(history, uid, &users, &user);) {
		int fd = openat(history->fd, path_of(user, job_id, LOG_SUFFIX).text,
		                O_RDONLY | O_CLOEXEC);

		if (fd >= 0 || errno != ENOENT)
			return fd >= 0 ? fd : -errno;
	}
	return -ENOENT;
}

static int compare_pasts(const void *a, const void *b)
{
	return COMPARE(((const struct past *)b)->changed_ns, ((const struct past *)a)->changed_ns);
}

static void scan(const struct history *history, uid_t uid, struct pasts *pasts)
{
	CLEANUP(closedirp) DIR *folder = folder_list(history->fd, path_of(uid, "", "").text);
	struct stat status;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		struct past *past;

		if (!is_id(entry->d_name, LOG_SUFFIX) ||
		    fstatat(dirfd(folder), entry->d_name, &status, 0) < 0 ||
		    ARRAY_RESERVE(pasts->items, pasts->capacity, pasts->n + 1) < 0)
			continue;
		past = &pasts->items[pasts->n++];
		*past = (struct past){ uid,
			               .changed_ns = status.st_mtim.tv_sec * NS_PER_S +
			                             status.st_mtim.tv_nsec,
			               .bytes = status.st_size };
		memcpy(past->id, entry->d_name, ID_LENGTH);
		past->running = history->is_running(history->context, past->id);
	}
}

/* Adds those that stay. A running job always does, and takes its room first. */
static void trim_user(const struct history *history, uid_t uid, struct pasts *pasts)
{
	const struct config *config = history->config;
	uint64_t oldest_ns = less_by(clock_ns(CLOCK_REALTIME), config->history_age), bytes = 0;
	size_t first = pasts->n, n, kept = 0;

	scan(history, uid, pasts);
	n = pasts->n - first;
	if (n == 0)
		return;

	qsort(pasts->items + first, n, sizeof(*pasts->items), compare_pasts);
	FOREACH(past, pasts->items + first, n)
		bytes += past->running ? past->bytes + DIGEST_SIZE : 0;
	pasts->too_large = bytes > config->history_size;

	FOREACH(past, pasts->items + first, n) {
		bytes += past->running ? 0 : past->bytes + DIGEST_SIZE;
		if (past->running || (bytes <= config->history_size &&
		                      past->changed_ns >= oldest_ns && kept < JOBS_MAX)) {
			pasts->items[first + kept++] = *past;
			continue;
		}
		unlinkat(history->fd, path_of(uid, past->id, DIGEST_SUFFIX).text, 0);
		unlinkat(history->fd, path_of(uid, past->id, LOG_SUFFIX).text, 0);
	}
	pasts->n = first + kept;
}

static void trim(const struct history *history, uid_t uid, struct pasts *pasts)
{
	CLEANUP(closedirp) DIR *users = NULL;

	for (uid_t user; next_user(history, uid, &users, &user);)
		trim_user(history, user, pasts);
}

bool history_trim(const struct history *history, uid_t uid)
{
	CLEANUP(pasts_done) struct pasts pasts = { 0 };

	trim(history, uid, &pasts);
	return pasts.too_large;
}

/* A keeper is not trusted, so what the broker knows itself replaces what it wrote. */
static json_t *describe(const struct history *history, const struct past *past)
{
	json_auto_t *digest = NULL;
	char text[DIGEST_SIZE + 1];
	ssize_t size = file_read_text(history->fd, path_of(past->uid, past->id, DIGEST_SUFFIX).text,
	                              text, sizeof(text));

	if (size <= 0 || tree_read(text, size, 1, &digest, NULL) < 0 || !json_is_object(digest)) {
		json_decref(digest);
		digest = json_object();
	}
	if (json_object_update_new(digest, json_pack("{ss sI sI sb}", "job_id", past->id, "uid",
	                                             (json_int_t)past->uid, "bytes",
	                                             (json_int_t)past->bytes, "running",
	                                             past->running)) < 0)
		return NULL;
	return TAKE_PTR(digest);
}

json_t *history_list(const struct history *history, uid_t uid)
{
	CLEANUP(pasts_done) struct pasts pasts = { 0 };
	json_auto_t *list = json_array();

	trim(history, uid, &pasts);
	if (pasts.n > 0)
		qsort(pasts.items, pasts.n, sizeof(*pasts.items), compare_pasts);
	for (size_t i = MIN(pasts.n, JOBS_MAX); i-- > 0;)
		if (json_array_append_new(list, describe(history, &pasts.items[i])) < 0)
			return NULL;
	return TAKE_PTR(list);
}
