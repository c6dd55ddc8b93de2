/* SPDX-License-Identifier: MIT */
#pragma once

/* Leaves the process a root with only /proc and /sys. Needs CAP_SYS_ADMIN and CAP_SYS_CHROOT. */
int jail_enter(void);
