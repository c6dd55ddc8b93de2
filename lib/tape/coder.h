/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Tagged values in bytes. The same calls write and read, so a struct is described once: each takes
 * the value to write, and returns that or the value read.
 *
 * A value is a key, 4 * tag + type, and then a number (type 0), a size and as many bytes (1), or
 * values up to a key of 0 (2: a group). Keys, numbers and sizes are in LEB128. Within a group tags
 * never fall. What is 0 or NULL is left out, and a reader skips the tags that it does not ask for.
 */

#include "util/buffer.h"

struct coder {
	struct buffer *out; /* NULL to read */
	const uint8_t *at;
	const uint8_t *end;
	bool failed; /* the bytes are malformed or end early; all reads give 0 from then on */
};

uint64_t coder_number(struct coder *coder, unsigned tag, uint64_t value);

/* Is short for a value near `base`, on either side. */
uint64_t coder_offset(struct coder *coder, unsigned tag, uint64_t value, uint64_t base);

double coder_real(struct coder *coder, unsigned tag, double value);

/* Text that is read points into the coder's bytes. */
const char *coder_text(struct coder *coder, unsigned tag, const char *text);

void coder_chars(struct coder *coder, unsigned tag, char *chars, size_t size);

/* Begins a group, if it is `present` or found. Each that begins must be left. */
bool coder_enter(struct coder *coder, unsigned tag, bool present);
void coder_leave(struct coder *coder);

/* Enters item i of a list of *n groups. A reader counts them in *n, and skips those beyond `max`.
 */
bool coder_item(struct coder *coder, unsigned tag, size_t i, size_t *n, size_t max);
