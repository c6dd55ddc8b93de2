/* SPDX-License-Identifier: MIT */
#include "event/job.h"

const char *const process_state_names[] = {
	"unknown", [PROCESS_FORK] = "fork", [PROCESS_EXEC] = "exec", [PROCESS_EXIT] = "exit", NULL,
};

const char *const gap_reason_names[] = {
	"unknown",
	[GAP_LOST] = "lost",
	[GAP_THROTTLED] = "throttled",
	[GAP_SLOW_READER] = "slow_reader",
	[GAP_NO_SPACE] = "no_space",
	NULL,
};

const char *const activity_names[] = {
	"unknown",
	[ACTIVITY_SEARCHING] = "searching",
	[ACTIVITY_TRACKING] = "tracking",
	[ACTIVITY_NO_LOOP] = "no_loop",
	[ACTIVITY_IDLE] = "idle",
	[ACTIVITY_STOPPED] = "stopped",
	[ACTIVITY_FROZEN] = "frozen",
	NULL,
};

#define SELF struct event_sources
const struct field event_sources_fields[] = {
	FIELD(code, STRING),      FIELD(memory, STRING),
	FIELD(transport, STRING), FIELD_NAMED(accounting, accounting_names),
	FIELD(reason, STRING),    { 0 },
};
#undef SELF

#define SELF struct event_slurm
static const struct field event_slurm_fields[] = {
	FIELD(job, COUNT),
	FIELD(step, STRING),
	FIELD(name, STRING),
	FIELD(limit_realtime_ns, ID),
	{ 0 },
};
#undef SELF

#define SELF struct event_start
const struct field event_start_fields[] = {
	FIELD(format, COUNT),
	FIELD(version, STRING),
	FIELD_VALUES(command, STRING),
	FIELD(host, STRING),
	FIELD(boot_id, STRING),
	FIELD(cpu, STRING),
	FIELD(cpus, COUNT),
	FIELD(clock, STRING),
	FIELD(realtime_ns, COUNT),
	FIELD_PAIRS(params, STRING),
	FIELD_STRUCT(sources, OBJECT, event_sources_fields),
	FIELD(budget, REAL),
	FIELD(total, ID),
	FIELD_STRUCT(slurm, OBJECT, event_slurm_fields),
	FIELD(thinned, FLAG),
	{ 0 },
};
#undef SELF

#define SELF struct event_ending
static const struct field event_ending_fields[] = {
	FIELD(exit_code, ORDINAL),
	FIELD(signal, ID),
	FIELD(out_of_memory, FLAG),
	{ 0 },
};
#undef SELF

#define SELF struct event_process
const struct field event_process_fields[] = {
	FIELD_NAMED(state, process_state_names),
	FIELD(ppid, COUNT),
	FIELD_VALUES(command, STRING),
	FIELD(rank, ORDINAL),
	FIELD(ranks, ID),
	FIELD(existing, FLAG),
	FIELD_STRUCT(ending, MERGED, event_ending_fields),
	FIELD(limit_realtime_ns, ID),
	{ 0 },
};
#undef SELF

#define SELF struct event_source
const struct field event_source_fields[] = {
	FIELD(rate_hz, REAL),
	FIELD_STRUCT(sources, OBJECT, event_sources_fields),
	FIELD(reason, STRING),
	{ 0 },
};
#undef SELF

#define SELF struct event_gap
const struct field event_gap_fields[] = {
	FIELD_NAMED(reason, gap_reason_names),
	FIELD(count, COUNT),
	{ 0 },
};
#undef SELF

#define SELF struct event_status
const struct field event_status_fields[] = {
	FIELD_NAMED(activity, activity_names),
	FIELD(reason, STRING),
	FIELD(main_loop, ID),
	FIELD_NAMED(method, loop_method_names),
	FIELD(iterations, COUNT),
	FIELD(period_ns, ID),
	FIELD(phases, COUNT),
	FIELD_STRUCT(score, MERGED, event_score_fields),
	FIELD(resident_bytes, COUNT),
	FIELD(huge_bytes, COUNT),
	FIELD(steal, REAL),
	FIELD(samples, COUNT),
	FIELD(cpu_ns, COUNT),
	FIELD(collector_ns, SOME),
	FIELD(rate_hz, REAL),
	FIELD(overhead, REAL),
	FIELD(recent_overhead, REAL),
	FIELD(thread_count, COUNT),
	FIELD_VALUES(cpu_mask, HEX),
	FIELD_OBJECTS(threads, event_thread_fields),
	FIELD_OBJECTS(profile, event_phase_profile_fields),
	FIELD_STRUCT(python, OBJECT, event_python_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_end
const struct field event_end_fields[] = {
	FIELD(reason, STRING),
	FIELD(overhead, REAL),
	FIELD(samples, COUNT),
	FIELD(memory_samples, COUNT),
	FIELD(branch_records, COUNT),
	FIELD(lost, COUNT),
	FIELD(attach_ns, COUNT),
	FIELD(brief_processes, COUNT),
	FIELD_STRUCT(ending, MERGED, event_ending_fields),
	{ 0 },
};
#undef SELF
