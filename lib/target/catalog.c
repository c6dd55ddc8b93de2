/* SPDX-License-Identifier: MIT */
#include "target/catalog.h"
#include "arch/decode.h"
#include "arch/forest.h"
#include "arch/induction.h"
#include "util/clock.h"
#include "util/fd.h"

/* Each binary holds a descriptor. Past the first number, those that no process uses are closed. */
#define BINARIES_KEPT 64
#define BINARIES_MAX 512

/* A full cache starts afresh, and hot code is back at once. These fill tables of 3 and 4 MiB. */
#define SITES_MAX 24576
#define PLANS_MAX 12288
#define LINKS_MAX 12288

/* They are searched one by one. A video encoder's hot assembly has a few hundred. */
#define STRETCHES_MAX 1024

/* While new code is met, the same tables are read again and again, and each would fault anew. */
#define RELEASE_EVERY_NS (10 * NS_PER_S)

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){
		.binaries = MAP_OF(struct binary *),
		.sites = MAP_OF(struct site),
		.forests = MAP_OF(struct forest *),
		.inductions = MAP_OF(struct inductions),
		.plans = MAP_OF(struct plan),
		.links = MAP_OF(bool),
		.instructions = decode_cache_new(),
	};
}

void catalog_drop_forests(struct catalog *catalog)
{
	MAP_FOREACH(struct forest *, forest, &catalog->forests)
		forest_free(*forest);
	map_done(&catalog->forests);
	catalog->forests_size = 0;
}

void catalog_done(struct catalog *catalog)
{
	catalog_drop_forests(catalog);
	MAP_FOREACH(struct binary *, binary, &catalog->binaries)
		binary_free(*binary);
	map_done(&catalog->binaries);
	map_done(&catalog->sites);
	map_done(&catalog->inductions);
	map_done(&catalog->plans);
	map_done(&catalog->links);
	free(catalog->stretches);
	free(catalog->instructions);
}

static struct binary *get(struct catalog *catalog, uint64_t key)
{
	struct binary **binary = map_find(&catalog->binaries, key);

	if (!binary)
		return NULL;

	(*binary)->users++;
	return *binary;
}

static bool close_unused(struct catalog *catalog)
{
	MAP_FOREACH(struct binary *, binary, &catalog->binaries)
		if ((*binary)->users == 0) {
			binary_free(*binary);
			map_remove(&catalog->binaries, map_key(binary));
			return true;
		}
	return false;
}

struct binary *catalog_adopt(struct catalog *catalog, struct binary *binary)
{
	CLEANUP(binary_freep) struct binary *owned = binary;
	struct binary **slot, *known = get(catalog, binary->key);

	if (known)
		return known;

	while (catalog->binaries.count >= BINARIES_KEPT && close_unused(catalog))
		;
	slot = catalog->binaries.count < BINARIES_MAX ? map_ensure(&catalog->binaries, binary->key)
	                                              : NULL;
	if (!slot)
		return NULL;

	binary->users = 1;
	*slot = TAKE_PTR(owned);
	return binary;
}

struct binary *catalog_open(struct catalog *catalog, int fd)
{
	CLEANUP(closep) int owned_fd = fd;
	struct binary *binary;
	uint64_t key;

	if (binary_key(fd, &key) < 0)
		return NULL;

	binary = get(catalog, key);
	if (binary)
		return binary;
	return binary_open(TAKE_FD(owned_fd), &binary) < 0 ? NULL : catalog_adopt(catalog, binary);
}

void catalog_put(struct binary *binary)
{
	if (binary)
		binary->users--;
}

void catalog_tidy(struct catalog *catalog, uint64_t now_ns)
{
	if (now_ns < catalog->next_release_ns)
		return;

	catalog->next_release_ns = now_ns + RELEASE_EVERY_NS;
	MAP_FOREACH(struct binary *, binary, &catalog->binaries)
		binary_release(*binary);
}

static void *add_bounded(struct map *cache, uint64_t key, size_t max)
{
	if (cache->count >= max)
		map_clear(cache);
	return map_ensure(cache, key);
}

static void add_rule(struct binary *binary, uint64_t address, struct site *site)
{
	uint8_t bytes[DECODE_CALL_SIZE_MAX];
	size_t size = MIN(sizeof(bytes), address + 1 - site->function);

	site->has_rule = true;
	site->rule = frames_rule(binary, address, &site->empty_table);
	site->ends_call = binary_read(binary, address + 1 - size, bytes, size) == size &&
	                  decode_ends_in_call((struct code){ bytes, size });
}

const struct site *catalog_site(struct catalog *catalog, struct binary *binary, uint64_t address,
                                bool with_rule)
{
	struct site *site = map_find(&catalog->sites, binary->key + address);

	if (!site) {
		site = add_bounded(&catalog->sites, binary->key + address, SITES_MAX);
		if (!site)
			return NULL;
		if (!binary_look(binary))
			return site;
		site->function = symbols_function_start(binary, address);
		if (with_rule)
			add_rule(binary, address, site);
	} else if (with_rule && !site->has_rule && binary_look(binary)) {
		add_rule(binary, address, site);
	}
	return site;
}

struct plan *catalog_add_plan(struct catalog *catalog, uint64_t key)
{
	return add_bounded(&catalog->plans, key, PLANS_MAX);
}

bool *catalog_add_link(struct catalog *catalog, uint64_t key)
{
	return add_bounded(&catalog->links, key, LINKS_MAX);
}

struct stretch *catalog_find_stretch(struct catalog *catalog, uint64_t owner, uint64_t address)
{
	FOREACH(stretch, catalog->stretches, MIN(catalog->n_stretches, STRETCHES_MAX))
		if (address >= stretch->first && address <= stretch->last &&
		    stretch->owner == owner)
			return stretch;
	return NULL;
}

struct stretch *catalog_add_stretch(struct catalog *catalog)
{
	if (!catalog->stretches)
		catalog->stretches = calloc(STRETCHES_MAX, sizeof(*catalog->stretches));
	return catalog->stretches ? &catalog->stretches[catalog->n_stretches++ % STRETCHES_MAX]
	                          : NULL;
}
