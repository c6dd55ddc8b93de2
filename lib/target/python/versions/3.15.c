/* SPDX-License-Identifier: MIT */
/* Written by scripts/python-layout. */
#include "target/python/layout.h"

/* clang-format off */
const struct py_layout py_layout_3_15 = {
	.minor = 15,
	.free_threaded = false,
	.runtime = { .threads = 72, .interpreter = 40, .gc = 88, .collecting = 760 },
	.thread = { .next = 8, .id = 176, .frame = 72 },
	.code = { .file = 112, .line = 68, .constants = 24, .names = 32, .name = 128,
		.bytecode = 208, .lines = 136, .variables = 96, .handlers = 40 },
	.frame = { .previous = 8, .code = 0, .instruction = 56, .globals = 24, .names = 40,
		.slots = 80, .flag = 74, .shim = 3 },
	.generator = { .frame = 72, .state = 67, .ended = 5 },
	.object = { .type = 8, .body = 16, .dict = 24 },
	.type = { .name = 24, .size = 32, .flags = 168, .next = 224, .dict = 264,
		.dict_offset = 288, .keys = 888 },
	.string = { .state = 32, .kind_shift = 2, .ascii = 40, .wide = 56 },
	.bytes = { .data = 32 },
	.tuple = { .items = 32 },
	.function = { .code = 48 },
	.dict = { .keys = 32, .values = 40 },
	.keys = { .index_bits = 9, .kind = 10, .count = 24, .indices = 32 },
	.values = { .items = 8 },
	.flows =
		".................................r.............................."
		"....F.....JJj......................bbbbxxS..............!!!!!!!!"
		"..............................................FFFFF..JJ........."
		"..........SSS..............!!!!!!!!!!!!!!...Fuj.bbbb.r......Juu.",
	.roles =
		"...b.....................__...._....._....b.......C..K<..o......"
		"...e..I......p.akcdl.l1l1..gni...p.f..t...p..ADL23GNw.Uy........"
		"RbbbbbbbbbbbbbbbCCCCCCC..CKKKCCCCCCCCCCCC<<<.......II..aaaaaaaaa"
		"aaaagg..RR...AAA..______UUU...................._tf..R.y..CK.....",
	.caches =
		"0005100000000000000000000000000000001300005000000030031100000000"
		"0000101000100009000000000004000100011110010004000000001000000000"
		"1555555555555555333333311333333333333333311111111111111999999999"
		"9999441111111444113333331110000000000000000010001111100013311000",
};
