/* SPDX-License-Identifier: MIT */
#pragma once

#include "insight/offload/advisor.h"

/*
 * Each phase of a study with a loop. Without an advisor they get no verdicts, and the excuse says
 * why. Returns an exit status.
 */
int offers_show(const struct study *study, const struct advisor *advisor, const char *excuse,
                bool json);
