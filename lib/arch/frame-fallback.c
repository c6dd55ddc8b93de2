/* SPDX-License-Identifier: MIT */
#include "arch/frame.h"

struct frame_rule frame_infer(struct code_reader *reader, uint64_t address, uint64_t *ret_last)
{
	*ret_last = address;
	return (struct frame_rule){ .kind = FRAME_UNKNOWN };
}

bool frame_call_before(struct code_reader *reader, uint64_t address, struct transfer *ret)
{
	return false;
}

bool frame_stub_at(struct code_reader *reader, uint64_t address, struct transfer *ret)
{
	return false;
}

size_t frame_exits(struct code_reader *reader, uint64_t start, uint64_t end, struct transfer *ret,
                   size_t max)
{
	return 0;
}
