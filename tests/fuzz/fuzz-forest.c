/* SPDX-License-Identifier: MIT */

/* Any bytes as a function: each loop must lie around its own head and marker. */

#include "arch/forest.h"
#include "fuzz.h"

static void check_encloses(const struct forest *forest, const struct forest_loop *loop,
                           size_t depth, uint32_t offset)
{
	struct forest_loop loops[FOREST_DEPTH_MAX];

	REQUIRE(forest_loops_at(forest, offset, loops) == depth + 1);
	REQUIRE(loops[depth].head == loop->head);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(forest_freep) struct forest *forest = NULL;
	struct forest_loop loops[FOREST_DEPTH_MAX];

	if (forest_new((struct code){ data, size }, size, &forest) < 0)
		return 0;

	for (size_t at = 0; at <= size; at++)
		for (size_t n = forest_loops_at(forest, at, loops); n-- > 0;) {
			check_encloses(forest, &loops[n], n, loops[n].head);
			check_encloses(forest, &loops[n], n, loops[n].marker);
		}
	return 0;
}
