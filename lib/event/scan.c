/* SPDX-License-Identifier: MIT */
#include "event/scan.h"
#include "util/text.h"
#include <endian.h>
#include <float.h>
#include <math.h>

#define REPLACEMENT 0xfffd
#define EIGHT_DIGITS 100000000
#define EXPONENT_MAX 9999
#define EXACT_POWER_MAX 22

bool scan_word(struct scan *scan, const char *word)
{
	size_t size = strlen(word);

	if (scan_peek(scan) != word[0] || (size_t)(scan->end - scan->at) < size ||
	    memcmp(scan->at, word, size) != 0)
		return false;
	scan->at += size;
	return true;
}

static bool take_adjacent(struct scan *scan, char character)
{
	bool found = scan->at < scan->end && *scan->at == character;

	scan->at += found;
	return found;
}

/* Most of a log is times of 7 to 16 digits. Neighbouring digits are joined in pairs, thrice. */
static inline bool read_eight(const char *text, uint64_t *ret)
{
	uint64_t x;

	memcpy(&x, text, sizeof(x));
	x = le64toh(x) ^ UINT64_C(0x3030303030303030);
	if ((x | (x + UINT64_C(0x0606060606060606))) & UINT64_C(0xf0f0f0f0f0f0f0f0))
		return false;
	x = (x * 10 + (x >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
	x = (x * 100 + (x >> 16)) & UINT64_C(0x0000ffff0000ffff);
	*ret = (x * 10000 + (x >> 32)) & UINT32_MAX;
	return true;
}

/* Appends digits to a value while they fit. Returns how many there were. */
static inline int take_digits(struct scan *scan, uint64_t *value, int *ret_dropped)
{
	const char *start = scan->at, *at = start;
	uint64_t sum = *value;
	int dropped = 0;

	for (uint64_t eight; scan->end - at >= 8 && sum < EIGHT_DIGITS && read_eight(at, &eight);
	     at += 8)
		sum = EIGHT_DIGITS * sum + eight;
	for (; at < scan->end && *at >= '0' && *at <= '9'; at++) {
		if (sum < UINT64_MAX / 10)
			sum = 10 * sum + (*at - '0');
		else
			dropped++;
	}
	scan->at = at;
	*value = sum;
	*ret_dropped = dropped;
	return at - start;
}

/* One rounding where both factors are exact. The 17 digits that name a double are too many for one.
 */
static double scale(uint64_t digits, int exponent)
{
	if (digits <= UINT64_C(1) << DBL_MANT_DIG && exponent < 0 && exponent >= -EXACT_POWER_MAX)
		return (double)digits / pow(10, -exponent);
	return (double)(exponent < 0 ? digits / powl(10, -exponent) : digits * powl(10, exponent));
}

/* strtod() would follow the locale of a program that links libphased. */
bool scan_number(struct scan *scan, struct scan_number *ret)
{
	bool negative = scan_take(scan, '-');
	const char *start = scan->at;
	uint64_t digits = 0, power = 0;
	int exponent, dropped, n = take_digits(scan, &digits, &exponent);
	const char *whole_end = scan->at;
	double value;

	if (n == 0 || (n > 1 && *start == '0'))
		return false;
	if (take_adjacent(scan, '.')) {
		n = take_digits(scan, &digits, &dropped);
		exponent -= n - dropped;
	}
	if (n > 0 && (take_adjacent(scan, 'e') || take_adjacent(scan, 'E'))) {
		int sign = take_adjacent(scan, '+') || !take_adjacent(scan, '-') ? 1 : -1;

		n = take_digits(scan, &power, &dropped);
		exponent += sign * (int)MIN(power, EXPONENT_MAX);
	}

	value = (double)digits;
	ret->whole = digits;
	if (exponent != 0 && digits != 0) {
		value = scale(digits, exponent);
		ret->whole = value < 0x1p64 ? (uint64_t)round(value) : UINT64_MAX;
	}
	ret->value = negative ? -value : value;
	ret->integer = scan->at == whole_end;
	if (scan->strict && (ret->whole > INT64_MAX || power > EXPONENT_MAX))
		return false;
	return n > 0 && isfinite(value);
}

/* The four digits of a \u escape, or -1. */
static int32_t take_code(struct scan *scan)
{
	char digits[5] = "";

	if (scan->end - scan->at < 4)
		return -1;
	memcpy(digits, scan->at, 4);
	scan->at += 4;
	return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static bool copy_code(struct scan *scan)
{
	int32_t code = take_code(scan);
	struct scan ahead = *scan;
	int tail;

	if (code < 0)
		return false;
	if (code >> 10 == 0xd800 >> 10 && take_adjacent(&ahead, '\\') &&
	    take_adjacent(&ahead, 'u')) {
		int32_t low = take_code(&ahead);

		if (low >= 0xdc00 && low <= 0xdfff) {
			code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
			*scan = ahead;
		}
	}
	if (code == 0 || (code >= 0xd800 && code <= 0xdfff)) {
		if (scan->strict)
			return false;
		code = REPLACEMENT;
	}

	tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	*scan->text++ = (char)(tail ? (0xff80 >> tail | code >> 6 * tail) & 0xff : code);
	while (tail-- > 0)
		*scan->text++ = (char)(0x80 | (code >> 6 * tail & 0x3f));
	return true;
}

static bool copy_escape(struct scan *scan)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	const char *letter;

	if (take_adjacent(scan, 'u'))
		return copy_code(scan);
	letter = scan->at < scan->end && *scan->at ? strchr(letters, *scan->at++) : NULL;
	if (letter)
		*scan->text++ = meanings[letter - letters];
	return letter;
}

static bool copy_character(struct scan *scan)
{
	char bytes[5] = "";
	size_t size;

	memcpy(bytes, scan->at, MIN(4, scan->end - scan->at));
	size = text_character_size(bytes);
	scan->text = mempcpy(scan->text, bytes, size);
	scan->at += size;
	return size > 1;
}

const char *scan_string(struct scan *scan)
{
	const char *string = scan->text, *end = scan->end;

	if (!scan_take(scan, '"'))
		return NULL;

	for (;;) {
		const char *at = scan->at;
		char *text = scan->text;

		while (at < end && (int8_t)*at >= ' ' && *at != '"' && *at != '\\')
			*text++ = *at++;
		scan->at = at;
		scan->text = text;
		if (take_adjacent(scan, '"'))
			break;
		if (!(take_adjacent(scan, '\\') ? copy_escape(scan) : copy_character(scan)))
			return NULL;
	}
	*scan->text++ = '\0';
	return string;
}

const char *scan_key(struct scan *scan)
{
	char *text = scan->text;
	const char *key = scan_string(scan);

	scan->text = text;
	return key && scan_take(scan, ':') ? key : NULL;
}

bool scan_skip_value(struct scan *scan, unsigned depth_max)
{
	char opening = scan_peek(scan), closing = opening == '{' ? '}' : ']';
	struct scan_number number;

	if (opening == '"')
		return scan_string(scan);
	if (opening != '{' && opening != '[')
		return scan_word(scan, "true") || scan_word(scan, "false") ||
		       scan_word(scan, "null") || scan_number(scan, &number);

	if (depth_max == 0)
		return false;
	scan->at++;
	if (scan_take(scan, closing))
		return true;
	do {
		if ((opening == '{' && !scan_key(scan)) || !scan_skip_value(scan, depth_max - 1))
			return false;
	} while (scan_take(scan, ','));
	return scan_take(scan, closing);
}
