/* SPDX-License-Identifier: MIT */
#pragma once

/* The experiments on a problem. Each checks the results of the divisions that it times. */

#include "corun.h"
#include <jansson.h>

#define TIMING_ROUNDS_MAX 1000

/* Gives the median time of a step with 0%, 5% and so on up to all of the items on the device. */
int timing_sweep(struct corun *corun, unsigned n_rounds, json_t **ret, struct error *error);

/*
 * The splitter and a fixed share for the device take turns. Gives the times of both, without those
 * of the splitter's first ten steps. With `lanes`, it divides by the length of rows too.
 */
int timing_race(struct corun *corun, double share, unsigned lanes, unsigned n_rounds, json_t **ret,
                struct error *error);
