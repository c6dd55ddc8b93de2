/* SPDX-License-Identifier: MIT */
/* Written by scripts/python-layout. */
#include "target/python/layout.h"

/* clang-format off */
const struct py_layout py_layout_3_14 = {
	.minor = 14,
	.free_threaded = false,
	.runtime = { .threads = 72, .interpreter = 40, .gc = 88, .collecting = 656 },
	.thread = { .next = 8, .id = 152, .frame = 72 },
	.code = { .file = 112, .line = 68, .constants = 24, .names = 32, .name = 128,
		.bytecode = 208, .lines = 136, .variables = 96, .handlers = 40 },
	.frame = { .previous = 8, .code = 0, .instruction = 56, .globals = 24, .names = 40,
		.slots = 80, .flag = 74, .shim = 3 },
	.generator = { .frame = 72, .state = 67, .ended = 4 },
	.object = { .type = 8, .body = 16, .dict = 24 },
	.type = { .name = 24, .size = 32, .flags = 168, .next = 224, .dict = 264,
		.dict_offset = 288, .keys = 880 },
	.string = { .state = 32, .kind_shift = 2, .ascii = 40, .wide = 56 },
	.bytes = { .data = 32 },
	.tuple = { .items = 32 },
	.function = { .code = 48 },
	.dict = { .keys = 32, .values = 40 },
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
