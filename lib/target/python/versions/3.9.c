/* SPDX-License-Identifier: MIT */
/* Written by scripts/python-layout. */
#include "target/python/layout.h"

/* clang-format off */
const struct py_layout py_layout_3_9 = {
	.minor = 9,
	.free_threaded = false,
	.runtime = { .interpreter = 32, .threads = 8, .gc = 616, .collecting = 200 },
	.thread = { .next = 8, .id = 176, .frame = 24 },
	.code = { .file = 104, .line = 40, .constants = 56, .names = 64, .name = 112,
		.bytecode = 48, .lines = 120, .variables = 72, .cells = 88, .free = 80 },
	.frame = { .previous = 24, .code = 32, .instruction = 104, .globals = 48, .names = 56,
		.slots = 360 },
	.generator = { .frame = 16 },
	.object = { .type = 8, .body = 16 },
	.type = { .name = 24, .size = 32, .flags = 168, .next = 224, .dict = 264,
		.dict_offset = 288, .keys = 864 },
	.string = { .state = 32, .kind_shift = 2, .ascii = 48, .wide = 72 },
	.bytes = { .data = 32 },
	.tuple = { .items = 24 },
	.function = { .code = 16 },
	.dict = { .keys = 32, .values = 40 },
	.flows =
		"!......!!....!!...!..!........!!!!!!!!!!!!!!!!!!x....!....!....."
		"................!!.r....!....F.....!..........jAAaAA...!!Ah!...!"
		"!!x...!....!!..h.....!!!!!h...!!......!!!!!!!!!!!!!!!!!!!!!!!!!!"
		"!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!",
	.roles =
		"..w.o...._..........*..+-.%.%..........................+-*......"
		"....I...Y.............y...N.U..A.G..cn....a<......ftg.......lL.."
		"...C....dD...K..eppp............mC.............................."
		"................................................................",
	.caches =
		"0000000000000000000000000000000000000000000000000000000000000000"
		"0000000000000000000000000000000000000000000000000000000000000000"
		"0000000000000000000000000000000000000000000000000000000000000000"
		"0000000000000000000000000000000000000000000000000000000000000000",
};
