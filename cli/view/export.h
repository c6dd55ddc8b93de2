/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The formats of `export`. Rows and slices are written to stdout as the events pass, so that they
 * keep every digit and a log of any length needs little memory.
 */

#include "insight/run.h"

struct exporter {
	struct run run; /* has had each event before a format sees it */
	const struct export_format *format;
	uint64_t loop;      /* from --loop, or 0: no other loop's iterations arrive */
	uint64_t n_written; /* for the format to count with */
	struct map tracks;  /* of a trace */
};

/* Either function may be NULL. Both return 0 or -ENOMEM. */
struct export_format {
	const char *name;
	int (*take)(struct exporter *exporter, const struct event *event);
	int (*finish)(struct exporter *exporter);
	bool takes_all; /* also events that are about no process */
};

extern const struct export_format export_csv, export_events, export_folded, export_prometheus,
	export_trace;
