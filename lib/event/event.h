/* SPDX-License-Identifier: MIT */
#pragma once

/* The events of docs/events.md. An event borrows all that it points to. */

#include "event/action.h"
#include "event/alert.h"
#include "event/calls.h"
#include "event/device.h"
#include "event/finding.h"
#include "event/job.h"
#include "event/pressure.h"
#include "event/stack.h"
#include "event/work.h"

#define EVENT_FORMAT 1

/* No event that phased writes is longer, newline included. */
#define EVENT_SIZE_MAX (64 * KIB)

enum event_type {
	EVENT_UNKNOWN, /* from a newer phased */
	EVENT_START,
	EVENT_PROCESS,
	EVENT_SOURCE,
	EVENT_PHASE,
	EVENT_LOOP,
	EVENT_ITERATION,
	EVENT_PREDICTION,
	EVENT_ACTION,
	EVENT_STALL,
	EVENT_SLOWDOWN,
	EVENT_PRESSURE,
	EVENT_MEMORY,
	EVENT_CALLS,
	EVENT_FOOTPRINT,
	EVENT_STACK,
	EVENT_STANDSTILL,
	EVENT_SUPPLY,
	EVENT_WORK,
	EVENT_MESSAGES,
	EVENT_DEVICE,
	EVENT_FINDING,
	EVENT_GAP,
	EVENT_STATUS,
	EVENT_SUMMARY,
	EVENT_END,
};

struct event {
	enum event_type type;
	const char *job_id;
	uint64_t seq;
	uint64_t time_ns;
	uint64_t pid;
	bool replay;
	union {
		struct event_start start;
		struct event_process process;
		struct event_source source;
		struct event_phase phase;
		struct event_loop loop;
		struct event_iteration iteration;
		struct event_prediction prediction;
		struct event_action action;
		struct event_stall stall;
		struct event_slowdown slowdown;
		struct event_pressure pressure;
		struct event_gap gap;
		struct event_status status; /* also of EVENT_SUMMARY */
		struct event_end end;
		struct event_memory memory;
		struct event_calls calls;
		struct event_footprint footprint;
		struct event_stack stack;
		struct event_standstill standstill;
		struct event_supply supply;
		struct event_work work;
		struct event_messages messages;
		struct event_device device;
		struct event_finding finding;
	};
};

/* Where events go. Each stage fills in the common keys that it knows, and passes the event on. */
struct event_sink {
	void (*emit)(void *context, struct event *event);
	void *context;
};

static inline void event_emit(const struct event_sink *sink, struct event *event)
{
	sink->emit(sink->context, event);
}

extern const char *const event_type_names[];
extern const struct field event_common_fields[];

/* The keys of one type. Their offsets count from the union. */
const struct field *event_fields(enum event_type type);

/* Whether later events cannot be understood without it, so that a slow reader must not lose it. */
static inline bool event_is_essential(enum event_type type)
{
	return type == EVENT_PROCESS || type == EVENT_LOOP || type == EVENT_SUMMARY ||
	       type == EVENT_END;
}
