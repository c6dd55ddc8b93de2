/* SPDX-License-Identifier: MIT */

/* The events themselves, so that a stored job can be taken elsewhere. */

#include "event/write.h"
#include "view/export.h"
#include <stdio.h>

static int take(struct exporter *exporter, const struct event *event)
{
	CLEANUP(buffer_done) struct buffer line = { 0 };
	int r = event_write(event, &line);

	if (r == 0)
		fwrite(line.data, 1, line.size, stdout);
	return r;
}

const struct export_format export_events = { .name = "events", .take = take, .takes_all = true };
