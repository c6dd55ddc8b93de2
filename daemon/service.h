/* SPDX-License-Identifier: MIT */
#pragma once

#include "config.h"

/* Serves until SIGTERM or SIGINT. `config_path` is read again on SIGHUP. */
int service_run(const struct config *config, const char *config_path, const char *socket_path,
                const char *state_path, struct error *error);
