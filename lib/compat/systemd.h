/* SPDX-License-Identifier: MIT */
#pragma once

/* What libsystemd 239 lacks. */

#include <systemd/sd-event.h>

/* Returns NULL. */
static inline sd_event_source *compat_source_drop(sd_event_source *source)
{
	if (source)
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
	return sd_event_source_unref(source);
}
