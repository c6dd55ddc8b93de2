/* SPDX-License-Identifier: MIT */
#pragma once

#include "kernel/handle.h"

/* HANDLE_GPUS. It goes by the names of a process's open files, and opens no device. */
int gpus_open(pid_t pid, pid_t tid, struct handle_reply *reply);
