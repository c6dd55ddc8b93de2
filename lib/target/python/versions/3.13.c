/* SPDX-License-Identifier: MIT */
/* Written by scripts/python-layout. */
#include "target/python/layout.h"

/* clang-format off */
const struct py_layout py_layout_3_13 = {
	.minor = 13,
	.free_threaded = false,
	.runtime = { .threads = 72, .interpreter = 40, .gc = 80, .collecting = 576 },
	.thread = { .next = 8, .id = 152, .frame = 72 },
	.code = { .file = 112, .line = 68, .constants = 24, .names = 32, .name = 128,
		.bytecode = 200, .lines = 136, .variables = 96, .handlers = 40 },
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
	.values = { .items = 8 },
	.flows =
		"....................................r..........................."
		"......u.F....JJj.................bbbbxxrS..............!!!!!!!!!"
		"!!!!!!!!!!!!!!!!!!!!!......................................FFFF."
		"................S..............!!!!!!!!!!!!!...rr..F...ujJbbbbu!",
	.roles =
		"...b...............I.........._..._....._....b.......C...K<..o.."
		".......e........p.acdl.l1..gn..p.f..t..c.p..ADL23GNw.Uy........."
		".....................Rbbbbbbb.....CCCCCCCCCCCCCCCCCCCC<<<......a"
		"aaaaaaaaaaagg..R.AAA..______UUU.............R...cy..CK....tf....",
	.caches =
		"0001010000000000000000000000000000000001300001000000030000110000"
		"0000000010000100009000000004010001111000100040000000010000000000"
		"0000000000000000000000111111111111333333333333333333331111111119"
		"9999999999944110144411333333111000000000000000000011300001111100",
};
