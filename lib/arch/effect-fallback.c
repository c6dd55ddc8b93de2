/* SPDX-License-Identifier: MIT */
#include "arch/effect.h"

bool effect_decode(struct code function, uint32_t at, struct effect *ret)
{
	return false;
}
