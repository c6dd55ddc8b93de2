/* SPDX-License-Identifier: MIT */
#include "kernels.h"
#include <tgmath.h>

#define KERNEL(name)                                                                           \
	static inline void name##_item(int i, int k, const float *restrict a,                  \
	                               const float *restrict b, const int *starts,             \
	                               const int *columns, float *restrict out);               \
	static void name##_run(int first, int end, int k, const struct arrays *in, float *out) \
	{                                                                                      \
		for (int i = first; i < end; i++)                                              \
			name##_item(i, k, in->a, in->b, in->starts, in->columns, out);         \
	}                                                                                      \
	static inline void name##_item(int i, int k, const float *restrict a,                  \
	                               const float *restrict b, const int *starts,             \
	                               const int *columns, float *restrict out)
#define SPARSE_KERNEL KERNEL

#include "items.h"

__asm__(".pushsection .rodata\n"
        ".global kernels_source\n"
        "kernels_source: .incbin \"" ITEMS_PATH "\"\n"
        ".byte 0\n"
        ".popsection");

#define K 1024
#define M (K * K)
#define NAMED(name) #name, name##_run

/* A step takes one core some milliseconds. */
const struct kernel kernels[] = {
	{ NAMED(triad), 8 * M, 0, 8 * M, 1, 1 },
	{ NAMED(gemm), 200 * 200, 200, 200 * 200, 1, 1 },
	{ NAMED(gemv), 4 * K, K, 4 * M, 1, 1 },
	{ NAMED(variance), 2000, 2000, 2000 * 2000, 1, 1 },
	{ NAMED(gaussian), 64 * K, 0, 64 * K, 1, 128 },
	{ NAMED(convolution), 4 * M, 2 * K, 4 * M + 8 * K, 1, 1 },
	{ NAMED(heat), 160 * 160 * 160, 160, 162 * 160 * 160, 1, 1 },
	{ NAMED(diffusion), 2 * M, K, 2 * M + 2 * K, 1, 1 },
	{ NAMED(pathfinder), 32 * K, 0, 32 * K + 2, 1, 192 },
	{ NAMED(motion), 256 * K, K, 264 * K, 1, 1 },
	{ NAMED(coulomb), 4 * K, K, 12 * K, 1, 1 },
	{ NAMED(fourier), 2 * K, 256, 2 * K, 2, 1 },
	{ NAMED(options), 256 * K, 0, 256 * K, 1, 1 },
	{ NAMED(kmeans), 64 * K, 12, M, 1, 1 },
	{ NAMED(mandelbrot), 320 * 160, 320, 1, 1, 1 },
	{ NAMED(search), 64 * K, 20, M, 1, 1 },
	{ NAMED(histogram), 16 * K, 256, 4 * M, 16, 1 },
	{ NAMED(spmv), 256 * K, 0, 0, 1, 1 },
	{ NAMED(pagerank), 256 * K, 256 * K, 0, 1, 1 },
	{ NAMED(paths), 256 * K, 0, 0, 1, 1 },
	{ NAMED(bfs), 256 * K, 0, 0, 1, 1 },
};
const size_t n_kernels = ELEMENTSOF(kernels);
