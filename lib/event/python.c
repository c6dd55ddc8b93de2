/* SPDX-License-Identifier: MIT */
#include "event/python.h"

#define SELF struct event_hotspot
static const struct field event_hotspot_fields[] = {
	FIELD(function, STRING), FIELD(file, STRING), FIELD(line, ID), FIELD(share, REAL), { 0 },
};
#undef SELF

#define SELF struct event_python
const struct field event_python_fields[] = {
	FIELD(reason, STRING),
	FIELD(samples, COUNT),
	FIELD(share, REAL),
	FIELD_OBJECTS(functions, event_hotspot_fields),
	{ 0 },
};
#undef SELF
