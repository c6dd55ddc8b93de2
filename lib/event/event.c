/* SPDX-License-Identifier: MIT */
#include "event/event.h"

const char *const event_type_names[] = {
	"unknown",
	[EVENT_START] = "start",
	[EVENT_PROCESS] = "process",
	[EVENT_SOURCE] = "source",
	[EVENT_PHASE] = "phase",
	[EVENT_LOOP] = "loop",
	[EVENT_ITERATION] = "iteration",
	[EVENT_PREDICTION] = "prediction",
	[EVENT_ACTION] = "action",
	[EVENT_STALL] = "stall",
	[EVENT_SLOWDOWN] = "slowdown",
	[EVENT_PRESSURE] = "pressure",
	[EVENT_MEMORY] = "memory",
	[EVENT_CALLS] = "calls",
	[EVENT_FOOTPRINT] = "footprint",
	[EVENT_STACK] = "stack",
	[EVENT_STANDSTILL] = "standstill",
	[EVENT_SUPPLY] = "supply",
	[EVENT_WORK] = "work",
	[EVENT_MESSAGES] = "messages",
	[EVENT_DEVICE] = "device",
	[EVENT_FINDING] = "finding",
	[EVENT_GAP] = "gap",
	[EVENT_STATUS] = "status",
	[EVENT_SUMMARY] = "summary",
	[EVENT_END] = "end",
	NULL,
};

#define SELF struct event
const struct field event_common_fields[] = {
	FIELD_NAMED(type, event_type_names),
	FIELD(job_id, STRING),
	FIELD(seq, COUNT),
	FIELD(time_ns, COUNT),
	FIELD(pid, COUNT),
	FIELD(replay, FLAG),
	{ 0 },
};
#undef SELF

const struct field *event_fields(enum event_type type)
{
	static const struct field none[] = { { 0 } };
	static const struct field *const tables[] = {
		[EVENT_UNKNOWN] = none,
		[EVENT_START] = event_start_fields,
		[EVENT_PROCESS] = event_process_fields,
		[EVENT_SOURCE] = event_source_fields,
		[EVENT_PHASE] = event_phase_fields,
		[EVENT_LOOP] = event_loop_fields,
		[EVENT_ITERATION] = event_iteration_fields,
		[EVENT_PREDICTION] = event_prediction_fields,
		[EVENT_ACTION] = event_action_fields,
		[EVENT_STALL] = event_stall_fields,
		[EVENT_SLOWDOWN] = event_slowdown_fields,
		[EVENT_PRESSURE] = event_pressure_fields,
		[EVENT_GAP] = event_gap_fields,
		[EVENT_STATUS] = event_status_fields,
		[EVENT_SUMMARY] = event_status_fields,
		[EVENT_END] = event_end_fields,
		[EVENT_MEMORY] = event_memory_fields,
		[EVENT_CALLS] = event_calls_fields,
		[EVENT_FOOTPRINT] = event_footprint_fields,
		[EVENT_STACK] = event_stack_fields,
		[EVENT_STANDSTILL] = event_standstill_fields,
		[EVENT_SUPPLY] = event_supply_fields,
		[EVENT_WORK] = event_work_fields,
		[EVENT_MESSAGES] = event_messages_fields,
		[EVENT_DEVICE] = event_device_fields,
		[EVENT_FINDING] = event_finding_fields,
	};

	return tables[type];
}
