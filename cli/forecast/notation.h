/* SPDX-License-Identifier: MIT */
#pragma once

/* Settings and formulas, as text and as JSON. */

#include "forecast/json.h"
#include "insight/forecast/design.h"
#include "insight/forecast/search.h"
#include "view/text.h"

#define LABEL_WIDTH 36

struct phrase show_text(const char *text);

/* " n=64 ranks=8". */
void print_setting(const struct design *design, const struct value *at);

/* One row of a table, with the coefficients times `scale`. */
void print_fit(const struct design *design, int indent, const char *label,
               const struct candidate *fit, double scale);

json_t *setting_json(const struct design *design, const struct value *at);

/* `key` is that of a term's coefficient. */
json_t *fit_json(const struct design *design, const struct candidate *fit, const char *key);
