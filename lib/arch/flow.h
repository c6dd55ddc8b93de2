/* SPDX-License-Identifier: MIT */
#pragma once

enum flow {
	FLOW_NEXT,
	FLOW_JUMP,   /* to `target` */
	FLOW_BRANCH, /* there or to the next */
	FLOW_CALL,
	FLOW_SYSCALL,
	FLOW_AWAY,     /* a return or a trap */
	FLOW_INDIRECT, /* a jump to a computed address; in struct instruction, FLOW_AWAY */
};
