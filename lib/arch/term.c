/* SPDX-License-Identifier: MIT */
#include "arch/term.h"

bool term_is_like(struct term a, struct term b)
{
	return term_is_known(a) && term_is_known(b) && a.base == b.base && a.n_loads == b.n_loads &&
	       memcmp(a.offsets, b.offsets, a.n_loads * sizeof(*a.offsets)) == 0;
}

bool term_equals(struct term a, struct term b)
{
	return term_is_like(a, b) && term_addend(a) == term_addend(b);
}

struct term term_add(struct term term, int64_t addend)
{
	if (__builtin_add_overflow(term_addend(term), addend, &term.offsets[term.n_loads]))
		return (struct term){ 0 };
	return term;
}

struct term term_load(struct term address, unsigned size)
{
	if (!term_is_known(address) || address.n_loads == TERM_LOADS_MAX)
		return (struct term){ 0 };

	address.offsets[++address.n_loads] = 0;
	address.size = size;
	return address;
}

struct term term_substitute(struct term term, unsigned n_loads, struct term value)
{
	value = term_add(value, term.offsets[n_loads]);
	while (n_loads++ < term.n_loads)
		value = term_add(term_load(value, sizeof(uint64_t)), term.offsets[n_loads]);
	value.size = MIN(value.size, term.size);
	return value;
}

bool term_evaluate(struct term term, struct term_reader *reader, int64_t *ret)
{
	uint64_t value = reader->bases[term.base] + term.offsets[0];
	unsigned unused_bits = 8 * (sizeof(value) - term.size);

	if (!term_is_known(term))
		return false;

	for (unsigned i = 1; i <= term.n_loads; i++) {
		uint64_t address = value;

		value = 0;
		if (!reader->read(reader, address, &value,
		                  i == term.n_loads ? term.size : sizeof(value)))
			return false;
		value += term.offsets[i];
	}
	*ret = (int64_t)(value << unused_bits) >> unused_bits;
	return true;
}
