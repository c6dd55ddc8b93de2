/* SPDX-License-Identifier: MIT */
#pragma once

/* A process's samples, kept until it is known which iteration they belong to. */

#include "model/sample.h"

struct backlog {
	struct sample *samples;
	size_t capacity;
	size_t first;      /* those before it have been claimed by a step */
	size_t classified; /* those before it have been given out as overdue */
	size_t n;
};

struct samples {
	struct sample *items;
	size_t n;
};

void backlog_done(struct backlog *backlog);

/* When it is full, every other sample gives its weight to the next and goes. */
void backlog_add(struct backlog *backlog, const struct sample *sample);

/* These return samples that last until the next one is added. */

/* Those before a time that have been neither claimed nor given out by this call. */
struct samples backlog_overdue(struct backlog *backlog, uint64_t before_ns);

/* Takes those of a span out, and drops the earlier ones. */
struct samples backlog_claim(struct backlog *backlog, uint64_t start_ns, uint64_t end_ns);
