/* SPDX-License-Identifier: MIT */

/*
 * The plans of neighbouring samples walk the same instructions, and decoding is nearly all of their
 * cost. The cache goes by the bytes themselves, so it is right for any file, address and time.
 */

#include "arch/listing.h"
#include "util/hash.h"

#define CACHE_ENTRIES 8192 /* under 1 MiB */

struct cache_entry {
	uint64_t key[2];
	struct instruction instruction; /* of size 0 while unused */
};

struct decode_cache {
	struct cache_entry entries[CACHE_ENTRIES];
};

struct decode_cache *decode_cache_new(void)
{
	return calloc(1, sizeof(struct decode_cache));
}

static bool recall(struct decode_cache *cache, const uint8_t *bytes, size_t size,
                   struct instruction *ret)
{
	struct cache_entry *entry;
	uint64_t key[2];

	if (!cache || size < sizeof(key))
		return instruction_decode(bytes, size, ret);

	memcpy(key, bytes, sizeof(key));
	entry = &cache->entries[hash_pair(key[0], key[1]) % CACHE_ENTRIES];
	if (entry->instruction.size > 0 && memcmp(entry->key, key, sizeof(key)) == 0) {
		*ret = entry->instruction;
		return true;
	}
	if (!instruction_decode(bytes, size, ret))
		return false;

	*entry = (struct cache_entry){ { key[0], key[1] }, *ret };
	return true;
}

bool listing_move(struct listing *listing, int64_t at)
{
	if (at < 0 || (size_t)at >= listing->code.size ||
	    !recall(listing->cache, listing->code.bytes + at, listing->code.size - at,
	            &listing->instruction))
		return false;

	listing->at = at;
	listing->next = at + listing->instruction.size;
	return true;
}
