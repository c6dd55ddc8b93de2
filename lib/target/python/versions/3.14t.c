/* SPDX-License-Identifier: MIT */
/* Written by scripts/python-layout. */
#include "target/python/layout.h"

/* clang-format off */
const struct py_layout py_layout_3_14t = {
	.minor = 14,
	.free_threaded = true,
	.runtime = { .threads = 72, .interpreter = 40, .gc = 88, .collecting = 656 },
	.thread = { .next = 8, .id = 152, .frame = 72 },
	.code = { .file = 128, .line = 84, .constants = 40, .names = 48, .name = 144,
		.bytecode = 232, .lines = 152, .variables = 112, .handlers = 56 },
	.frame = { .previous = 8, .code = 0, .instruction = 56, .globals = 24, .names = 40,
		.slots = 80, .flag = 78, .shim = 3 },
	.generator = { .frame = 88, .state = 83, .ended = 4 },
	.object = { .type = 24, .body = 32, .dict = 8 },
	.type = { .name = 40, .size = 48, .flags = 184, .next = 240, .dict = 280,
		.dict_offset = 304, .keys = 896 },
	.string = { .state = 48, .kind_shift = 8, .ascii = 56, .wide = 72 },
	.bytes = { .data = 48 },
	.tuple = { .items = 48 },
	.function = { .code = 64 },
	.dict = { .keys = 48, .values = 56 },
	.keys = { .index_bits = 9, .kind = 10, .count = 24, .indices = 32 },
	.values = { .items = 8 },
	.flows =
		"...................................r............................"
		"......F....JJj......................bbbbxxS..............!!!!!!!"
		"...........................................FFFFJJ..............."
		".....S..............!!!!!!!!!!!!!!!!!!!!!!...Fuj.bbbb.r......Juu",
	.roles =
		"...b............I..........__...._....._....b.......C..K<..o...."
		".....e........p.akcdl.l1l1..gni...p.f..t...p..ADL23GNw.Uy......."
		"RbbbbbbbbbbbbbbCCCCCCCCKKKCCCCCCCCCCCC<<<........aaaaaaaaaaaaacc"
		"gg..R.AAA..______UUU............................_tf..R.y..CK....",
	.caches =
		"0005000000000000000000000000000000000013000050000000300311000000"
		"0000001000010000900000000000400010001111001000400000000100000000"
		"0555555555555553333333333333333333333311111111111999999999999900"
		"4411014441133333311100000000000000000000000001000111100001330100",
};
