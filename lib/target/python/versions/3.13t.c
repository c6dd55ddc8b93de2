/* SPDX-License-Identifier: MIT */
/* Written by scripts/python-layout. */
#include "target/python/layout.h"

/* clang-format off */
const struct py_layout py_layout_3_13t = {
	.minor = 13,
	.free_threaded = true,
	.runtime = { .threads = 72, .interpreter = 40, .gc = 80, .collecting = 576 },
	.thread = { .next = 8, .id = 152, .frame = 72 },
	.code = { .file = 128, .line = 84, .constants = 40, .names = 48, .name = 144,
		.bytecode = 216, .lines = 152, .variables = 112, .handlers = 56 },
	.frame = { .previous = 8, .code = 0, .instruction = 56, .globals = 24, .names = 40,
		.slots = 72, .flag = 70, .shim = 3 },
	.generator = { .frame = 88, .state = 83, .ended = 4 },
	.object = { .type = 24, .body = 32, .dict = 8 },
	.type = { .name = 40, .size = 48, .flags = 184, .next = 240, .dict = 280,
		.dict_offset = 304, .keys = 896 },
	.string = { .state = 48, .kind_shift = 2, .ascii = 56, .wide = 72 },
	.bytes = { .data = 48 },
	.tuple = { .items = 40 },
	.function = { .code = 64 },
	.dict = { .keys = 48, .values = 56 },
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
