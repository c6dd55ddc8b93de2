/* SPDX-License-Identifier: MIT */

/* A process changes its user and cgroup mostly while it is young, so old ones are read rarely. */

#include "rules.h"
#include "access.h"
#include "kernel/cgroup.h"
#include "kernel/proc.h"
#include "util/fd.h"
#include "util/text.h"
#include <fnmatch.h>

#define SCANS_APART_MAX 32

struct known {
	uint64_t first_scan;
	uint64_t next_scan; /* UINT64_MAX once it has matched */
};

void rules_done(struct rules *rules)
{
	map_done(&rules->known);
}

void rules_reconsider(struct rules *rules)
{
	MAP_FOREACH(struct known, known, &rules->known)
		if (known->next_scan != UINT64_MAX)
			known->next_scan = 0;
}

static bool matches_cgroup(const char *pattern, const char *path)
{
	if (strncmp(pattern, CGROUP_ROOT "/", sizeof(CGROUP_ROOT)) == 0)
		pattern += strlen(CGROUP_ROOT);
	pattern += strspn(pattern, "/");
	return !*pattern ||
	       fnmatch(pattern, path + (*path == '/'), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

static bool matches_unit(const char *pattern, const char *path)
{
	char whole[CONFIG_LIST_SIZE + sizeof(".service")];

	snprintf(whole, sizeof(whole), "%s%s", pattern, strchr(pattern, '.') ? "" : ".service");
	for (; (path = strchr(path, '/')); path++)
		if (fnmatch(whole, path + 1, FNM_PATHNAME | FNM_LEADING_DIR | FNM_NOESCAPE) == 0)
			return true;
	return false;
}

static bool matches_any(const char *list, bool (*matches)(const char *, const char *),
                        const char *path)
{
	char copy[CONFIG_LIST_SIZE], *rest;

	text_copy(copy, sizeof(copy), list);
	for (char *word = strtok_r(copy, CONFIG_SEPARATORS, &rest); word;
	     word = strtok_r(NULL, CONFIG_SEPARATORS, &rest)) {
		if (word[1] && word[strlen(word) - 1] == '/')
			word[strlen(word) - 1] = '\0';
		if (matches(word, path))
			return true;
	}
	return false;
}

bool rules_match_cgroups(const struct config *config, const char *text)
{
	CLEANUP(freep) char *copy = strdup(text);
	char *rest = copy;

	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *path = strstr(line, ":/");

		if (path && (matches_any(config->attach_cgroup, matches_cgroup, path + 1) ||
		             matches_any(config->attach_unit, matches_unit, path + 1)))
			return true;
	}
	return false;
}

static bool matches(const struct config *config, const struct identity *self, pid_t pid,
                    struct identity *ret)
{
	char text[8 * KIB];

	if (pid <= 1 || pid == self->pid || identity_of(pid, ret) < 0 || ret->ppid == self->pid ||
	    (ret->uids[ID_EFFECTIVE] != 0 && access_check(self, ret, ret) != ACCESS_GRANTED))
		return false;
	FOREACH(uid, config->attach_user.uids, config->attach_user.n)
		if (*uid == access_account(ret))
			return true;
	return proc_read(pid, 0, "cgroup", text, sizeof(text)) > 0 &&
	       rules_match_cgroups(config, text);
}

void rules_scan(struct rules *rules, const struct config *config, const struct identity *self,
                void (*found)(void *context, pid_t pid, const struct identity *owner),
                void *context)
{
	CLEANUP(map_done) struct map before = rules->known;
	CLEANUP(closedirp) DIR *proc = opendir("/proc");
	uint64_t scan = ++rules->n_scans;

	rules->known = MAP_OF(struct known);
	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		const struct known *old = map_find(&before, pid);
		struct known *known = pid > 0 ? map_ensure(&rules->known, pid) : NULL;
		struct identity process, parent;

		if (!known)
			continue;
		*known = old ? *old : (struct known){ scan, scan + 1 };
		if (scan < known->next_scan)
			continue;

		known->next_scan = scan + MIN(scan - known->first_scan, SCANS_APART_MAX);
		if (!matches(config, self, pid, &process))
			continue;
		known->next_scan = UINT64_MAX;
		if (!matches(config, self, process.ppid, &parent))
			found(context, pid, process.uids[ID_EFFECTIVE] == 0 ? self : &process);
	}
}
