/* SPDX-License-Identifier: MIT */
#pragma once

/* The settings of phased.conf(5). A member's name is its key. */

#include "model/options.h"
#include "util/error.h"
#include <stdio.h>
#include <sys/types.h>

#define CONFIG_LIST_SIZE 200
#define CONFIG_SEPARATORS " \t,"

struct config_users {
	size_t n;
	uid_t uids[CONFIG_LIST_SIZE / 2];
};

struct config {
	double budget;
	double max_budget;
	bool markers;
	bool bpf;
	bool apply;
	uint64_t max_jobs; /* these three count for each user */
	uint64_t max_connections;
	uint64_t max_queued;
	uint64_t worker_memory;
	uint64_t worker_locked_memory;
	uint64_t worker_timeout; /* ns */
	bool history;
	uint64_t history_size; /* for each user */
	uint64_t history_age;  /* ns */
	char attach_cgroup[CONFIG_LIST_SIZE];
	char attach_unit[CONFIG_LIST_SIZE];
	struct config_users attach_user;
};

extern const struct config config_defaults;

/* `name` is for messages. */
int config_parse(FILE *file, const char *name, struct config *ret, struct error *error);

/* A NULL path stands for the installed file, which may be absent. */
int config_load(const char *path, struct config *ret, struct error *error);

/* Fills in what a user left open, and refuses what the administrator forbids. */
int config_apply(const struct config *config, struct job_options *options, struct error *error);
