/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A keeper is the program KEEPER_NAME, run with a SOCK_SEQPACKET socket as PROGRAM_FD. The broker
 * sends a keeper_setup with the descriptors of a job's log and digest, then messages of whole lines
 * of events, and closes the socket. KEEPER_FULL in their place ends the log at its user's limit.
 */

#include "event/event.h"

#define KEEPER_NAME "phased-history"
#define KEEPER_FULL '!'
#define KEEPER_BATCH (16 * KIB) /* a message has up to one event more */

struct keeper_setup {
	uint64_t size_max;
};
