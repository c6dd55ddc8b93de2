/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The tokens of JSON (RFC 8259), read in place: the one reader beneath events, trees and the relay.
 * A log of a million steps holds some thirty million
 * values, and a library's tree would cost an allocation for each. Every function skips the space
 * before its token, and returns false, or NULL, with the cursor near the fault.
 */

#include "util/macro.h"

/* Events nest four deep. The limit keeps a line of brackets from using up the stack. */
#define SCAN_DEPTH_MAX 64

struct scan {
	const char *at;
	const char *end;
	char *text;  /* where the next string goes; there is room for as many bytes as remain */
	bool strict; /* refuse what other readers may: NUL, half a surrogate pair, numbers from 2^63
	              */
};

struct scan_number {
	double value;
	uint64_t whole; /* the magnitude: rounded, exact for integers, or UINT64_MAX */
	bool integer;   /* it has no fraction and no exponent */
};

/* The first character of the next token, or 0 at the end. */
static inline char scan_peek(struct scan *scan)
{
	for (; scan->at < scan->end; scan->at++)
		if (*scan->at > ' ' || !*scan->at || !strchr(" \t\r\n", *scan->at))
			return *scan->at;
	return 0;
}

static inline bool scan_is_at_end(struct scan *scan)
{
	return scan_peek(scan) == 0 && scan->at == scan->end;
}

static inline bool scan_take(struct scan *scan, char token)
{
	if (scan_peek(scan) != token)
		return false;
	scan->at++;
	return true;
}

/* Takes a key and its colon if they are spelt in the plainest way, and else takes nothing. */
static inline bool scan_take_key(struct scan *scan, const char *key)
{
	const char *at;

	if (scan_peek(scan) != '"')
		return false;
	for (at = scan->at + 1; *key; at++, key++)
		if (at == scan->end || *at != *key)
			return false;
	if (scan->end - at < 2 || at[0] != '"' || at[1] != ':')
		return false;
	scan->at = at + 2;
	return true;
}

bool scan_word(struct scan *scan, const char *word);
bool scan_number(struct scan *scan, struct scan_number *ret);

/* Valid UTF-8, terminated. An escaped NUL or half a surrogate pair becomes U+FFFD. */
const char *scan_string(struct scan *scan);

/* A string and its colon. It lasts until the next string is read. */
const char *scan_key(struct scan *scan);

/* Refuses a value with more than `depth_max` levels of brackets. */
bool scan_skip_value(struct scan *scan, unsigned depth_max);
