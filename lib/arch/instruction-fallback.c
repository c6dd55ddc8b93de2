/* SPDX-License-Identifier: MIT */
#include "arch/instruction.h"

bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *ret)
{
	return false;
}

bool instruction_transfer(const uint8_t *bytes, size_t size, struct transfer *ret)
{
	return false;
}
