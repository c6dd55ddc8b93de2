/* SPDX-License-Identifier: MIT */
#pragma once

/* Adds HANDLE_NVML to a provider. The library runs in a child, where it can hang or crash alone. */

#include "kernel/handle.h"

struct nvml_provider {
	struct handle_provider provider;
	struct handle_provider *rest;
	pid_t child;
};

void nvml_provider_init(struct nvml_provider *nvml, struct handle_provider *rest);
void nvml_provider_done(struct nvml_provider *nvml);
