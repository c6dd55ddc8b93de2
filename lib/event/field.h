/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * An event is defined once: a struct, and a table that gives each member's JSON type. The member's
 * name is the key. The writer and the parser both walk the table. Keys are a promise to users: add
 * freely, and never rename, remove or change one.
 */

#include "util/macro.h"

enum field_type {
	FIELD_BOOL,       /* bool */
	FIELD_FLAG,       /* bool, left out when false */
	FIELD_COUNT,      /* uint64_t */
	FIELD_SOME,       /* uint64_t, left out when 0 */
	FIELD_ID,         /* uint64_t; 0 is null */
	FIELD_ORDINAL,    /* int64_t; negative is null */
	FIELD_REAL,       /* double; NaN is null */
	FIELD_HEX,        /* uint64_t, as a string */
	FIELD_STRING,     /* const char *, left out when NULL */
	FIELD_ENUM,       /* an enum, as its name; 0 is left out, and stands for unknown names */
	FIELD_OBJECT,     /* pointer to a struct, left out when NULL */
	FIELD_MERGED,     /* the same with its keys in the parent; present if any of them is */
	FIELD_LIST,       /* pointer and size_t n_<name>, as an array */
	FIELD_DICTIONARY, /* the same as an object; an item is { const char *name; value } */
};

struct field {
	const char *key; /* NULL ends a table */
	enum field_type type;
	size_t offset;
	enum field_type item_type; /* of a list or dictionary; there FIELD_OBJECT is in place */
	size_t item_size;
	size_t count_offset;
	const struct field *fields; /* of an object */
	const char *const *names;   /* of an enum: from index 1, ended by NULL */
};

struct named_text {
	const char *name;
	const char *value;
};

struct named_real {
	const char *name;
	double value;
};

/* These describe a member of the struct that the macro SELF names where they are used. */
#define FIELD_AT(member, kind) \
	.key = #member, .type = FIELD_##kind, .offset = offsetof(SELF, member)
#define FIELD_POINTS(member) .item_size = sizeof(*((SELF *)0)->member)
#define FIELD_ITEMS(member, kind) \
	FIELD_POINTS(member), .item_type = FIELD_##kind, .count_offset = offsetof(SELF, n_##member)

/* clang-format off */
#define FIELD(member, kind) { FIELD_AT(member, kind) }
#define FIELD_NAMED(member, table) { FIELD_AT(member, ENUM), .names = (table) }
#define FIELD_STRUCT(member, kind, table) \
	{ FIELD_AT(member, kind), FIELD_POINTS(member), .fields = (table) }
#define FIELD_VALUES(member, kind) { FIELD_AT(member, LIST), FIELD_ITEMS(member, kind) }
#define FIELD_OBJECTS(member, table) \
	{ FIELD_AT(member, LIST), FIELD_ITEMS(member, OBJECT), .fields = (table) }
#define FIELD_PAIRS(member, kind) { FIELD_AT(member, DICTIONARY), FIELD_ITEMS(member, kind) }
/* clang-format on */
