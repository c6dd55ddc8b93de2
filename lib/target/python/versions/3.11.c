/* SPDX-License-Identifier: MIT */
/* Written by scripts/python-layout. */
#include "target/python/layout.h"

/* clang-format off */
const struct py_layout py_layout_3_11 = {
	.minor = 11,
	.free_threaded = false,
	.runtime = { .interpreter = 40, .threads = 16, .gc = 648, .collecting = 200 },
	.thread = { .next = 8, .id = 152, .frame = 56, .cframe = 56 },
	.cframe = { .previous = 16, .frame = 8 },
	.code = { .file = 112, .line = 72, .constants = 24, .names = 32, .name = 128,
		.bytecode = 184, .lines = 136, .variables = 96, .handlers = 40 },
	.frame = { .previous = 48, .code = 32, .instruction = 56, .globals = 8, .names = 24,
		.slots = 72, .flag = 68 },
	.generator = { .frame = 80, .state = 75, .ended = 4 },
	.object = { .type = 8, .body = 16, .dict = 24 },
	.type = { .name = 24, .size = 32, .flags = 168, .next = 224, .dict = 264,
		.dict_offset = 288, .keys = 872 },
	.string = { .state = 32, .kind_shift = 2, .ascii = 48, .wide = 72 },
	.bytes = { .data = 32 },
	.tuple = { .items = 24 },
	.function = { .code = 48 },
	.dict = { .keys = 32, .values = 40 },
	.keys = { .index_bits = 9, .kind = 10, .count = 24, .indices = 32 },
	.values = { .items = 0 },
	.flows =
		"......................................J........................."
		"...................r.........F................jbb.bb...x...S...."
		"bbx...J.....J................................BBBB....!!!!!!!!!!!"
		"!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!",
	.roles =
		".._bbbbbb_...bb.b.....CCC.<<<<....e....aaaaacllgg......gmmmm..mm"
		"____I...__..______....y...N.U..A.G.wcn....a<....._ftg...o_b.lL._"
		".........dD.._._eppp..RR.AA...AAmL...._L...C_..ftUUUU..........."
		"................................................................",
	.caches =
		"00011111100001101444444444222200000000044444000550000005::::10::"
		"1111000011001111110000000000100400000000004200000100500001100001"
		"00000000000001010000000004400044:0000010111400000111100000000000"
		"0000000000000000000000000000000000000000000000000000000000000000",
};
