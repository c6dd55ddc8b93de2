/* SPDX-License-Identifier: MIT */
#pragma once

/* Chooses which setting of a grid to try next, and says which is the fastest. */

#include "insight/forecast/regression.h"

#define TUNER_SETTINGS_MAX 100000
#define TUNER_TRIALS_MAX 256

struct tuner_axis {
	size_t n_levels;
	bool categorical; /* else neighbouring levels are expected to be alike */
};

/* Settings are numbered with the last axis running fastest. */
struct tuner_trial {
	size_t setting;
	struct estimate step_ns; /* NaN if it failed */
};

/* Fill in the axes, and `trials_max` if it is not to be tuner_default_trials(). */
struct tuner {
	struct tuner_axis axes[VARIABLES_MAX];
	size_t n_axes;
	size_t trials_max;
	struct tuner_trial trials[TUNER_TRIALS_MAX];
	size_t n_trials;
};

size_t tuner_settings(const struct tuner *tuner);
size_t tuner_level(const struct tuner *tuner, size_t setting, size_t axis);
size_t tuner_default_trials(const struct tuner *tuner);

/* Returns 1 and a setting, 0 when no trial is worth its time or allowed, or -ENOMEM. */
int tuner_next(const struct tuner *tuner, size_t *ret_setting);

void tuner_add(struct tuner *tuner, size_t setting, struct estimate step_ns);

/* The fastest setting, with its trials combined. Its time is NaN until a trial has worked. */
struct tuner_trial tuner_best(const struct tuner *tuner);
