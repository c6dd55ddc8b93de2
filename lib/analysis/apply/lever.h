/* SPDX-License-Identifier: MIT */
#pragma once

/* One kind of advice for one process: its way to the kernel, and its events. */

#include "analysis/apply/timing.h"
#include "model/control.h"

struct lever {
	enum action_kind kind;
	struct control *control;
	const struct event_sink *sink;
	pid_t pid;
	bool usable; /* asked for, and not found to be unavailable */
	bool probed;
	unsigned pending; /* requests without a result yet */
	uint64_t bytes;   /* advised so far, less what was undone */
};

/* The first call sends an empty request, so that a missing capability is told at once. */
bool lever_is_ready(struct lever *lever);

/* Returns false, and says nothing, while too many requests are pending. */
bool lever_pull(struct lever *lever, uint64_t region, uint64_t start, uint64_t end);

/* The same for a request that is more than a range. Its pid and action are filled in. */
bool lever_send(struct lever *lever, struct advice_request request, const struct fetch *fetch);

void lever_result(struct lever *lever, const struct advice_result *result);

/* Emits `measured`, and then `stopped` unless the action is to go on. */
void lever_report(const struct lever *lever, struct speedup speedup, bool keep);
