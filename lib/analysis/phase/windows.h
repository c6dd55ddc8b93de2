/* SPDX-License-Identifier: MIT */
#pragma once

/* Phases where no iteration gives a frame: windows of samples, classified by their code. */

#include "analysis/phase/runs.h"

#define WINDOWS_REMEMBERED 128

struct window {
	uint64_t start_ns;
	uint64_t end_ns;
	struct signature signature;
	struct profile profile;
};

/* Start from zeros, but for the first three. */
struct windows {
	struct phase_table *table;
	struct runs *runs;
	struct walker *walker;

	struct window open;
	struct window held; /* like no known phase; the next tells whether it was a transition */
	struct phase *phase;
	uint64_t run_length;
	struct guesses guesses;
	double surprise;

	struct window_receipt {
		uint64_t middle_ns;
		uint64_t phase;
		uint64_t samples;
	} receipts[WINDOWS_REMEMBERED];
	uint64_t n_receipts; /* ever written */
	uint64_t n_claimed;
};

/* Sets the samples' `phase`. Those of a window that is still open get the latest phase. */
void windows_add(struct windows *windows, struct sample *samples, size_t n_samples);

/* Classifies what is open. */
void windows_flush(struct windows *windows);

/* A step counts the samples of this time for its own phases, so the windows give them up. */
void windows_yield(struct windows *windows, uint64_t start_ns, uint64_t end_ns);
