/* SPDX-License-Identifier: MIT */
#pragma once

#include "cli.h"
#include "util/format.h"

/* A value for sbatch's --time, for a job that takes at most so long. */
struct formatted slurm_time(double ns);

/* Proposes one from the past jobs that ran a command. Returns an exit status. */
int like_propose(const struct cli *cli, const char *command);
