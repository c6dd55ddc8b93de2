/* SPDX-License-Identifier: MIT */

/*
 * The kernels of the co-run suite, in what C and OpenCL C have in common. Each works on item `i`,
 * independently of all others, and writes only that item's part of `out`. The inputs `a` and `b`
 * hold numbers from 0 to 1, and `k` is a size. kernels.c has the sizes, and the host's loops.
 */

#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#define ARRAYS                                                                         \
	global const float *restrict a, global const float *restrict b,                \
		global const int *restrict starts, global const int *restrict columns, \
		global float *restrict out
#define DEFINE(name, is_ours)                                             \
	static void name##_item(int i, int k, ARRAYS);                    \
	kernel void name(int first, int end, uint longest, int k, ARRAYS) \
	{                                                                 \
		int i = first + get_global_id(0);                         \
                                                                          \
		if (i < end && (is_ours))                                 \
			name##_item(i, k, a, b, starts, columns, out);    \
	}                                                                 \
	static void name##_item(int i, int k, ARRAYS)
#define KERNEL(name) DEFINE(name, true)
#define SPARSE_KERNEL(name) DEFINE(name, (uint)(starts[i + 1] - starts[i]) <= longest)
#endif

#define LESSER(x, y) ((x) < (y) ? (x) : (y))

/* ---- Dense linear algebra ---- */

KERNEL(triad)
{
	out[i] = a[i] + 3 * b[i];
}

KERNEL(gemm)
{
	int row = i / k, column = i % k;
	float sum = 0;

	for (int j = 0; j < k; j++)
		sum += a[row * k + j] * b[j * k + column];
	out[i] = sum;
}

KERNEL(gemv)
{
	float sum = 0;

	for (int j = 0; j < k; j++)
		sum += a[i * k + j] * b[j];
	out[i] = sum;
}

/* The variance of a column, as a correlation needs it. */
KERNEL(variance)
{
	float sum = 0, squares = 0;

	for (int j = 0; j < k; j++) {
		sum += a[j * k + i];
		squares += a[j * k + i] * a[j * k + i];
	}
	out[i] = (squares - sum * sum / (float)k) / (float)k;
}

/* One row of Gaussian elimination. */
KERNEL(gaussian)
{
	out[i] = a[i] - b[i] * a[0] / (1 + b[0]);
}

/* ---- Structured grids, with rows of k ---- */

KERNEL(convolution)
{
	float above = a[i] + 2 * a[i + 1] + a[i + 2];
	float level = a[i + k] + 2 * a[i + k + 1] + a[i + k + 2];
	float below = a[i + 2 * k] + 2 * a[i + 2 * k + 1] + a[i + 2 * k + 2];

	out[i] = (above + 2 * level + below) / 16;
}

KERNEL(heat)
{
	int at = i + k * k;
	float around = a[at - 1] + a[at + 1] + a[at - k] + a[at + k] + a[i] + a[at + k * k];

	out[i] = a[at] + 0.1F * (around - 6 * a[at]) + b[i];
}

/* Diffusion that keeps edges, as in the cleaning of ultrasound images. */
KERNEL(diffusion)
{
	float centre = a[i + k], change = 0;

	for (int side = 0; side < 4; side++) {
		float slope = a[i + k + (side & 1 ? 1 : -1) * (side & 2 ? k : 1)] - centre;

		change += slope / (1 + 25 * slope * slope);
	}
	out[i] = centre + change / 4;
}

/* One row of a dynamic program: the cheapest way down through a grid. */
KERNEL(pathfinder)
{
	float left = LESSER(a[i], a[i + 1]);

	out[i] = b[i] + LESSER(left, a[i + 2]);
}

/* The sum of absolute differences between two blocks of 8 by 8 pixels. */
KERNEL(motion)
{
	float sum = 0;

	for (int y = 0; y < 8; y++)
		for (int x = 0; x < 8; x++)
			sum += fabs(a[i + y * k + x] - b[y * k + x]);
	out[i] = sum;
}

/* ---- Particles, transforms and formulas ---- */

KERNEL(coulomb)
{
	float potential = 0;

	for (int j = 0; j < k; j++) {
		float x = a[3 * i] - b[4 * j], y = a[3 * i + 1] - b[4 * j + 1];
		float z = a[3 * i + 2] - b[4 * j + 2];

		potential += b[4 * j + 3] / sqrt(x * x + y * y + z * z + 0.01F);
	}
	out[i] = potential;
}

/* A Fourier transform at uneven points, as in magnetic resonance imaging. */
KERNEL(fourier)
{
	float real = 0, imaginary = 0;

	for (int j = 0; j < k; j++) {
		real += b[2 * j] * cos(6 * a[i] * b[2 * j + 1]);
		imaginary += b[2 * j] * sin(6 * a[i] * b[2 * j + 1]);
	}
	out[2 * i] = real;
	out[2 * i + 1] = imaginary;
}

/* The price of a call, with a logistic curve for the normal distribution. */
KERNEL(options)
{
	float spot = 50 + 100 * a[i], years = 0.1F + b[i], spread = 0.3F * sqrt(years);
	float d = (log(spot / 100) + 0.065F * years) / spread;

	out[i] = spot / (1 + exp(-1.7F * d)) -
	         100 * exp(-0.02F * years) / (1 + exp(-1.7F * (d - spread)));
}

/* ---- Branches and searches ---- */

/* The nearest of k centres, in 16 dimensions. */
KERNEL(kmeans)
{
	float least = 16;
	int nearest = 0;

	for (int centre = 0; centre < k; centre++) {
		float distance = 0;

		for (int j = 0; j < 16; j++)
			distance += (a[16 * i + j] - b[16 * centre + j]) *
			            (a[16 * i + j] - b[16 * centre + j]);
		if (distance < least) {
			least = distance;
			nearest = centre;
		}
	}
	out[i] = (float)nearest;
}

/* Its items grow dearer towards the end. */
KERNEL(mandelbrot)
{
	int row = i / k, steps = 0;
	float cx = 2.5F * (float)(i % k) / (float)k - 2, cy = 1.2F - 2.4F * (float)row / (float)k;
	float x = 0, y = 0;

	for (; steps < 64 && x * x + y * y < 4; steps++) {
		float next = x * x - y * y + cx;

		y = 2 * x * y + cy;
		x = next;
	}
	out[i] = (float)steps;
}

/* Down a binary tree of k levels. */
KERNEL(search)
{
	int node = 0;

	for (int level = 0; level < k; level++)
		node = 2 * node + 1 + (a[i + level] > b[node]);
	out[i] = (float)node;
}

/* Of a run of k values, in 16 bins. */
KERNEL(histogram)
{
	for (int bin = 0; bin < 16; bin++)
		out[16 * i + bin] = 0;
	for (int j = 0; j < k; j++)
		out[16 * i + (int)(16 * a[i * k + j])] += 1;
}

/* ---- Sparse matrices and graphs: `a` holds the entries, and `b` a value for each column ---- */

SPARSE_KERNEL(spmv)
{
	float sum = 0;

	for (int j = starts[i]; j < starts[i + 1]; j++)
		sum += a[j] * b[columns[j]];
	out[i] = sum;
}

SPARSE_KERNEL(pagerank)
{
	float rank = 0.15F / (float)k;

	for (int j = starts[i]; j < starts[i + 1]; j++)
		rank += 0.85F * b[columns[j]];
	out[i] = rank;
}

/* One round of Bellman and Ford's shortest paths. */
SPARSE_KERNEL(paths)
{
	float least = 2;

	for (int j = starts[i]; j < starts[i + 1]; j++)
		least = LESSER(least, a[j] + b[columns[j]]);
	out[i] = least;
}

/* One level of a breadth-first search, bottom up: the first neighbour in the frontier. */
SPARSE_KERNEL(bfs)
{
	int j = starts[i];

	while (j < starts[i + 1] && b[columns[j]] > 0.05F)
		j++;
	out[i] = j < starts[i + 1] ? (float)columns[j] : -1;
}
