/* SPDX-License-Identifier: MIT */
/* Written by scripts/python-layout. */
#include "target/python/layout.h"

/* clang-format off */
const struct py_layout py_layout_3_12 = {
	.minor = 12,
	.free_threaded = false,
	.runtime = { .interpreter = 40, .threads = 72, .gc = 112, .collecting = 200 },
	.thread = { .next = 8, .id = 136, .frame = 56 },
	.cframe = { .frame = 0 },
	.code = { .file = 112, .line = 68, .constants = 24, .names = 32, .name = 128,
		.bytecode = 192, .lines = 136, .variables = 96, .handlers = 40 },
	.frame = { .previous = 8, .code = 0, .instruction = 56, .globals = 24, .names = 40,
		.slots = 72, .flag = 70, .shim = 3 },
	.generator = { .frame = 72, .state = 67, .ended = 4 },
	.object = { .type = 8, .body = 16, .dict = 24 },
	.type = { .name = 24, .size = 32, .flags = 168, .next = 224, .dict = 264,
		.dict_offset = 288, .keys = 880 },
	.string = { .state = 32, .kind_shift = 2, .ascii = 40, .wide = 56 },
	.bytes = { .data = 32 },
	.tuple = { .items = 24 },
	.function = { .code = 48 },
	.dict = { .keys = 32, .values = 40 },
	.keys = { .index_bits = 9, .kind = 10, .count = 24, .indices = 32 },
	.values = { .items = 0 },
	.flows =
		"..............................................................FF"
		"FF.................r.........F................j...bb...x.r.S...."
		"bbx...J.....J...........................S!!......!!!!!!!!!!!!!!!"
		"!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!.bb..r..jJrFbb..uu!",
	.roles =
		".._...bbb_b..bb.b.b....CC...CC....C...CCCCCCCCCCC.......C<<<...."
		"....I.a.aa..aaaaaaa.c.l.l.N.U..A.G.wcn....a<...ggAftg...ocb.lL.l"
		".........dD.....epppA.yR.AL...L..U....UU...C_..................."
		"................................................RC.y...c.ft.....",
	.caches =
		"0000001110100110101111133100330000300033333333333000000031111011"
		"1111009099009999999000000000110400000000009100044400400000110000"
		"0000000000000100000040000400000111000011100300000000000000000000"
		"0000000000000000000000000000000000000000000001000300000010000000",
};
