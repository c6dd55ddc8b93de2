/* SPDX-License-Identifier: MIT */
#pragma once

#include "offload/lessons.h"

/* The tree, and how it does on kernels that it has not seen. Returns an exit status. */
int tree_show(const struct training *training, bool json);
