/* SPDX-License-Identifier: MIT */
#pragma once

/* What `phasectl model` prints of counts, their prices and the limits that they meet. */

#include "forecast/json.h"
#include "insight/forecast/model.h"

void pricing_print_counts(const struct model *model);
void pricing_print_outlook(const struct model *model, const struct value *at, bool predicted);

/* An object with `loops`, `counts`, `machine`, `prices` and `limits`. */
json_t *pricing_json(const struct model *model, const struct value *at);
