/* SPDX-License-Identifier: MIT */
#pragma once

#include "cli.h"
#include "insight/run.h"

/* The relative deviation by which recent jobs on a job's host left their early pace, or 0. */
double drift_of_host(const struct cli *cli, const struct run_job *job);
