/* SPDX-License-Identifier: MIT */
#include "event/work.h"

const char *const message_pattern_names[] = {
	"unknown",
	[MESSAGE_PATTERN_SEND] = "send",
	[MESSAGE_PATTERN_RECEIVE] = "receive",
	[MESSAGE_PATTERN_WAIT] = "wait",
	[MESSAGE_PATTERN_BARRIER] = "barrier",
	[MESSAGE_PATTERN_BROADCAST] = "broadcast",
	[MESSAGE_PATTERN_REDUCE] = "reduce",
	[MESSAGE_PATTERN_ALLREDUCE] = "allreduce",
	[MESSAGE_PATTERN_GATHER] = "gather",
	[MESSAGE_PATTERN_ALLTOALL] = "alltoall",
	[MESSAGE_PATTERN_OTHER] = "other",
	NULL,
};

#define SELF struct event_work_counts
static const struct field event_work_counts_fields[] = {
	FIELD(instructions, REAL),   FIELD(flops, REAL),    FIELD(bytes, REAL),
	FIELD(streamed_bytes, REAL), FIELD(branches, REAL), { 0 },
};
#undef SELF

#define SELF struct event_allocations
static const struct field event_allocations_fields[] = {
	FIELD(allocated_bytes, REAL),
	FIELD(block_bytes, COUNT),
	{ 0 },
};
#undef SELF

#define SELF struct event_work_loop
static const struct field event_work_loop_fields[] = {
	FIELD(code, HEX),
	FIELD(function, STRING),
	FIELD(file, STRING),
	FIELD(line, ID),
	FIELD(phase, ID),
	FIELD(share, REAL),
	FIELD(rounds, REAL),
	FIELD(entries, REAL),
	FIELD(estimated, FLAG),
	FIELD_STRUCT(counts, MERGED, event_work_counts_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_work
const struct field event_work_fields[] = {
	FIELD(loop, ID),
	FIELD(samples, COUNT),
	FIELD_OBJECTS(loops, event_work_loop_fields),
	FIELD_STRUCT(allocations, MERGED, event_allocations_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_peer
static const struct field event_peer_fields[] = {
	FIELD(rank, COUNT), FIELD(world, BOOL), FIELD(calls, REAL), FIELD(bytes, REAL), { 0 },
};
#undef SELF

#define SELF struct event_mpi_function
static const struct field event_mpi_function_fields[] = {
	FIELD(function, STRING),
	FIELD_NAMED(pattern, message_pattern_names),
	FIELD(steps, COUNT),
	FIELD(exact, BOOL),
	FIELD(calls, REAL),
	FIELD(bytes, REAL),
	FIELD_OBJECTS(peers, event_peer_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_messages
const struct field event_messages_fields[] = {
	FIELD(loop, ID),
	FIELD(complete, BOOL),
	FIELD(reason, STRING),
	FIELD_OBJECTS(functions, event_mpi_function_fields),
	{ 0 },
};
#undef SELF
