/* SPDX-License-Identifier: MIT */
#include "target/module.h"
#include "target/classes.h"
#include "target/name.h"
#include "util/hash.h"
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

/* Far more than ever run in one library; about 3 MiB. */
#define FUNCTIONS_MAX 16384

#define PAGE_BITS 12

/* Keeps codes clear of both user addresses, which are the codes of JIT code, and overflow. */
static uint64_t code_origin(uint64_t identity)
{
	return (hash_u64(identity) >> 2 | UINT64_C(1) << 62) >> PAGE_BITS << PAGE_BITS;
}

struct module *module_new(const struct mapping *mapping, struct binary *binary)
{
	const Elf64_Phdr *segment = NULL;
	char name[NAME_MAX + 1], *text;
	struct module *module;
	uint64_t identity;

	if (binary && binary_look(binary))
		segment =
			binary_code_segment(binary, mapping->offset, mapping->end - mapping->start);
	mapping_base_name(mapping, name, sizeof(name));
	module = malloc(sizeof(*module) + strlen(name) + strlen(mapping->path) + 2);
	if (!module || !segment)
		catalog_put(TAKE_PTR(binary));
	if (!module)
		return NULL;

	if (binary)
		identity = binary->identity;
	else if (mapping->build_id_size > 0)
		identity = hash_bytes(mapping->build_id, mapping->build_id_size);
	else
		identity = hash_bytes(name, strlen(name));

	text = (char *)(module + 1);
	*module = (struct module){
		.binary = binary,
		.bias = mapping->start - mapping->offset +
		        (segment ? segment->p_offset - segment->p_vaddr : 0),
		.code_bias = code_origin(identity) + mapping->offset - mapping->start,
		.witness = mapping->start,
		.runtime = runtime_of(name),
		.rest = { .code = code_origin(identity), .name = text },
		.functions = MAP_OF(struct function *),
	};
	text = stpcpy(text, name) + 1;
	stpcpy(text, mapping->path);
	module->rest.library = text;
	module->rest.debug_file = binary ? binary->debug_missing : NULL;
	module->rest.role = role_of(module->runtime, NULL, (struct code){ 0 });
	return module;
}

void module_free(struct module *module)
{
	if (!module)
		return;

	MAP_FOREACH(struct function *, function, &module->functions)
		free(*function);
	map_done(&module->functions);
	catalog_put(module->binary);
	free(module);
}

struct code module_code(struct module *module, const struct function *function)
{
	size_t size = MIN(function->end - function->start, DECODE_FUNCTION_SIZE_MAX);
	const uint8_t *bytes = NULL;

	if (module->binary && module->binary->decodable && binary_look(module->binary))
		bytes = binary_bytes(module->binary, function->start - module->bias, size);
	return (struct code){ bytes, bytes ? size : 0 };
}

static struct function *function_new(struct module *module, const struct symbol *symbol)
{
	char name[NAME_SIZE_MAX];
	struct function *function;
	bool named = true;

	if (symbol->name)
		name_readable(symbol->name, name, sizeof(name));
	else
		named = classes_name_method(module->binary, symbol->start, name, sizeof(name));
	if (!named)
		snprintf(name, sizeof(name), "%.96s+0x%" PRIx64, module->rest.name, symbol->start);

	function = malloc(sizeof(*function) + strlen(name) + 1);
	if (!function)
		return NULL;

	*function = (struct function){
		.code = symbol->start + module->bias + module->code_bias,
		.start = symbol->start + module->bias,
		.end = symbol->end + module->bias,
		.name = memcpy(function + 1, name, strlen(name) + 1),
		.library = module->rest.library,
		.debug_file = symbol->name ? NULL : module->rest.debug_file,
		.named = named,
	};
	if (module->runtime != RUNTIME_NONE)
		function->role =
			role_of(module->runtime, symbol->name, module_code(module, function));
	else if (named && role_is_collector(module->rest.name, name))
		function->role = FUNCTION_COLLECTOR;
	else if (role_waits_for_device(symbol->name))
		function->role = FUNCTION_DEVICE_WAIT;
	return function;
}

const struct function *module_function(struct module *module, uint64_t start)
{
	struct function *function, **slot = map_find(&module->functions, start);
	struct symbol symbol;

	if (slot)
		return *slot;
	if (start == 0 || module->functions.count >= FUNCTIONS_MAX ||
	    !binary_look(module->binary) || !symbols_function_at(module->binary, start, &symbol))
		return &module->rest;

	function = function_new(module, &symbol);
	slot = function ? map_ensure(&module->functions, start) : NULL;
	if (!slot) {
		free(function);
		return &module->rest;
	}
	function->system =
		module->runtime != RUNTIME_NONE || function->role == FUNCTION_DEVICE_WAIT;
	return *slot = function;
}
