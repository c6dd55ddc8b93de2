/* SPDX-License-Identifier: MIT */
#include "source/live/drm.h"
#include "util/hash.h"

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static uint64_t hash_value(const char *text, const char *key)
{
	const char *value = strstr(text, key);

	return value ? hash_bytes(value, 1 + strcspn(value + 1, "\n")) : 0;
}

static struct drm_engine *find_engine(struct drm_usage *usage, uint64_t device, const char *name)
{
	uint64_t id = hash_pair(device, hash_bytes(name, strlen(name)));

	FOREACH(engine, usage->engines, usage->n_engines)
		if (engine->id == id)
			return engine;
	if (usage->n_engines == DRM_ENGINES_MAX)
		return NULL;
	usage->engines[usage->n_engines] = (struct drm_engine){ .id = id };
	return &usage->engines[usage->n_engines++];
}

static uint64_t parse_bytes(const char *value)
{
	char *unit;
	uint64_t number = strtoull(value, &unit, 10);

	return number * (strstr(unit, "MiB") ? MIB : strstr(unit, "KiB") ? KIB : 1);
}

/* Cycles say nothing without the clock that they are of. */
static void add_engine(struct drm_usage *usage, uint64_t device, const char *key, uint64_t value,
                       bool has_clock)
{
	const char *clock = after(key, "drm-total-cycles-");
	const char *name = clock ?: after(key, has_clock ? "drm-cycles-" : "drm-engine-");
	struct drm_engine *engine =
		name && !after(name, "capacity-") ? find_engine(usage, device, name) : NULL;

	if (engine && clock)
		engine->clock = value;
	else if (engine)
		engine->busy += value;
}

void drm_usage_add(struct drm_usage *usage, char *text)
{
	uint64_t device = hash_value(text, "\ndrm-pdev:"),
		 client = hash_value(text, "\ndrm-client-id:");
	const char *memory = strstr(text, "\ndrm-resident-") ? "drm-resident-" : "drm-memory-";
	bool has_clock = strstr(text, "\ndrm-total-cycles-");
	char *state;

	FOREACH(known, usage->clients, usage->n_clients)
		if (*known == hash_pair(device, client))
			return;
	if (!client || usage->n_clients == DRM_CLIENTS_MAX)
		return;

	usage->clients[usage->n_clients++] = hash_pair(device, client);
	for (char *key = strtok_r(text, "\n", &state); key; key = strtok_r(NULL, "\n", &state)) {
		char *value = strchr(key, ':');

		if (!value)
			continue;
		*value++ = '\0';
		if (after(key, memory))
			usage->memory_bytes += parse_bytes(value);
		else
			add_engine(usage, device, key, strtoull(value, NULL, 10), has_clock);
	}
}

uint64_t drm_busy_ns(const struct drm_usage *before, const struct drm_usage *now, uint64_t span_ns)
{
	double most = 0;

	FOREACH(engine, now->engines, now->n_engines)
		FOREACH(earlier, before->engines, before->n_engines) {
			uint64_t span =
				engine->clock ? less_by(engine->clock, earlier->clock) : span_ns;

			if (earlier->id == engine->id && span > 0)
				most = MAX(most, (double)less_by(engine->busy, earlier->busy) /
				                         (double)span);
		}
	return (uint64_t)(MIN(most, 1) * (double)span_ns);
}
