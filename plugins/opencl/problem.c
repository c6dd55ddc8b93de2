/* SPDX-License-Identifier: MIT */
#include "problem.h"
#include "util/rng.h"
#include <errno.h>
#include <float.h>

/* Drivers use an array in place only if it starts on a page. */
#define ALIGNMENT 4096

/* A device's sines and exponentials may be a few bits off, and a difference of them more. */
#define TOLERANCE 1e-3F

/* Chunks of unlike cost even out if each thread takes several. */
#define CHUNKS_PER_THREAD 8

static float *floats_new(size_t n, uint64_t seed)
{
	float *floats = aligned_alloc(ALIGNMENT, (n * sizeof(float) / ALIGNMENT + 1) * ALIGNMENT);
	struct rng rng = { seed };

	FOREACH(value, floats, floats ? n : 0)
		*value = (float)(rng_next(&rng) >> 40) * 0x1p-24F;
	return floats;
}

static int take_matrix(struct problem *problem, const char *path, struct error *error)
{
	struct matrix *matrix = &problem->matrix;
	int r = path ? matrix_read(matrix, path) : matrix_invent(matrix, problem->n_items);

	if (r < 0)
		return error_set(error, r, "%s: %s", path ?: "the matrix", matrix->error);

	problem->n_items = matrix->n_rows;
	problem->n_a = matrix->starts[matrix->n_rows];
	problem->n_b = matrix->n_columns;
	problem->in.starts = matrix->starts;
	problem->in.columns = matrix->columns;
	return 0;
}

int problem_init(struct problem *problem, const char *name, const char *matrix_path, int n_threads,
                 struct error *error)
{
	const struct kernel *kernel = NULL;
	int r;

	FOREACH(known, kernels, n_kernels)
		if (streq(known->name, name))
			kernel = known;
	if (!kernel)
		return error_set(error, -EINVAL, "there is no kernel '%s'; 'kernels' lists them",
		                 name);
	if (kernel->n_inputs > 0 && matrix_path)
		return error_set(error, -EINVAL, "%s takes no matrix; spmv does", name);

	*problem = (struct problem){ kernel, n_threads, kernel->n_items, .n_a = kernel->n_inputs,
		                     .n_b = kernel->n_inputs };
	r = kernel->n_inputs > 0 ? 0 : take_matrix(problem, matrix_path, error);
	if (r < 0)
		return r;

	problem->n_out = (size_t)problem->n_items * kernel->n_outputs;
	problem->in.a = floats_new(problem->n_a, 1);
	problem->in.b = floats_new(problem->n_b, 2);
	problem->out = floats_new(problem->n_out, 3);
	problem->expected = floats_new(problem->n_out, 4);
	if (!problem->in.a || !problem->in.b || !problem->out || !problem->expected)
		return error_set(error, -ENOMEM, "%m");

	if (problem->matrix.values)
		memcpy(problem->in.a, problem->matrix.values, problem->n_a * sizeof(float));
	kernel->run(0, problem->n_items, kernel->k, &problem->in, problem->expected);
	return 0;
}

void problem_done(struct problem *problem)
{
	matrix_done(&problem->matrix);
	free(problem->in.a);
	free(problem->in.b);
	free(problem->out);
	free(problem->expected);
}

void problem_run(const struct problem *problem, int end)
{
	const struct kernel *kernel = problem->kernel;
	int64_t n = CHUNKS_PER_THREAD * problem->n_threads;

	if (problem->n_threads == 1) {
		kernel->run(0, end, kernel->k, &problem->in, problem->out);
		return;
	}

#pragma omp parallel for schedule(dynamic) num_threads(problem->n_threads)
	for (int64_t i = 0; i < n; i++)
		kernel->run((int)(end * i / n), (int)(end * (i + 1) / n), kernel->k, &problem->in,
		            problem->out);
}

void problem_spoil(const struct problem *problem)
{
	FOREACH(value, problem->out, problem->n_out)
		*value = -FLT_MAX;
}

int problem_check(const struct problem *problem, struct error *error)
{
	for (size_t i = 0; i < problem->n_out; i++) {
		float got = problem->out[i], expected = problem->expected[i];

		if (fabsf(got - expected) <= TOLERANCE * (1 + fabsf(expected)) ||
		    (!isfinite(got) && !isfinite(expected)))
			continue;
		return error_set(error, -EDOM,
		                 "%s gave %g for item %zu, and not %g; do not rely on this driver",
		                 problem->kernel->name, got, i / problem->kernel->n_outputs,
		                 expected);
	}
	return 0;
}
