/* SPDX-License-Identifier: MIT */
#include "util/parse.h"
#include "util/macro.h"
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>

#define DIGITS "0123456789"

static const char *skip_blanks(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Returns what follows the number and its blanks, or NULL. strtod() alone takes hex and "nan". */
static const char *scan_real(const char *text, double *ret)
{
	char *end;

	text = skip_blanks(text);
	*ret = strtod(text, &end);
	if (end == text || end > text + strspn(text, "0123456789+-.eE") || !isfinite(*ret))
		return NULL;
	return skip_blanks(end);
}

int parse_real(const char *text, double *ret)
{
	double value;

	if (!streq(scan_real(text, &value), ""))
		return -EINVAL;
	*ret = value;
	return 0;
}

/* Whether a text is a word, in any case and with any blanks after it. */
static bool is_word(const char *text, const char *word)
{
	return strncasecmp(text, word, strlen(word)) == 0 && !*skip_blanks(text + strlen(word));
}

/* Drops the marks between thousands. "0,125" and "1234,567" have a decimal comma, which stays. */
static bool ungroup(const char *text, char *plain, size_t size)
{
	size_t n = strspn(text, "+-"), first = strspn(text + n, DIGITS);
	bool grouped = first >= 1 && first <= 3 && text[n] != '0';

	if (strlen(text) >= size)
		return false;
	plain = mempcpy(plain, text, n + first);
	for (text += n + first;
	     grouped && *text && strchr(",_' ", *text) && strspn(text + 1, DIGITS) == 3; text += 4)
		plain = mempcpy(plain, text + 1, 3);
	memcpy(plain, text, strlen(text) + 1);
	return true;
}

/* A bare "m" is none: it may be milli, mega, metres or minutes. */
static double multiple_of(const char *suffix)
{
	static const char letters[] = "KMGT";
	const char *letter = *suffix ? strchr(letters, toupper((unsigned char)*suffix)) : NULL;
	bool binary = letter && tolower((unsigned char)suffix[1]) == 'i';

	if (!letter)
		return *suffix ? NAN : 1;
	if (!is_word(suffix + 1 + binary, "B") &&
	    (*skip_blanks(suffix + 1 + binary) || (*suffix == 'm' && !binary)))
		return NAN;
	return pow(binary ? 1024 : 1000, (double)(letter - letters + 1));
}

int parse_quantity(const char *text, double *ret)
{
	char plain[64];
	double value;
	const char *suffix =
		ungroup(skip_blanks(text), plain, sizeof(plain)) ? scan_real(plain, &value) : NULL;

	if (!suffix || !isfinite(value * multiple_of(suffix)))
		return -EINVAL;

	/* 1.001k is 1001, and not the double below it. */
	value *= multiple_of(suffix);
	*ret = *suffix && fabs(value - round(value)) < 4 * DBL_EPSILON * fabs(value) ? round(value)
	                                                                             : value;
	return 0;
}

int parse_count(const char *text, uint64_t *ret)
{
	double value;

	/* "1.000" is a thousand to half of the world. */
	if (strchr(text, '.') && !strpbrk(text, "eEkKMgGtT"))
		return -EINVAL;
	if (parse_quantity(text, &value) < 0 || value < 0 || value > 0x1p53 ||
	    value != floor(value))
		return -EINVAL;
	*ret = (uint64_t)value;
	return 0;
}

int parse_percent(const char *text, double *ret_fraction)
{
	double value;
	const char *rest = scan_real(text, &value);

	if (!rest || *skip_blanks(rest + (*rest == '%')) || value < 0)
		return -EINVAL;
	*ret_fraction = value / 100;
	return 0;
}

static double clock_seconds(const char *text)
{
	double days = 0, seconds = 0, part;
	unsigned colons = 0;
	bool with_days = strchr(text, '-');

	if (with_days) {
		text = scan_real(text, &days);
		if (!text || *text++ != '-' || days < 0)
			return NAN;
	}
	for (; (text = scan_real(text, &part)) && part >= 0; text++, colons++) {
		if (colons > 2 || (colons > 0 && part >= 60))
			break;
		seconds = 60 * seconds + part;
		if (*text == '\0') /* after days come hours, so D-HH and D-HH:MM have no seconds */
			return 86400 * days + seconds * (with_days ? pow(60, 2 - colons) : 1);
		if (*text != ':')
			break;
	}
	return NAN;
}

static double unit_seconds(const char *text, size_t length)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = {
		{ "seconds", 1 },  { "secs", 1 },     { "minutes", 60 },
		{ "mins", 60 },    { "hours", 3600 }, { "hrs", 3600 },
		{ "days", 86400 }, { "ms", 1e-3 },    { "us", 1e-6 },
	};

	FOREACH(unit, units, ELEMENTSOF(units))
		if (strncasecmp(unit->name, text, length) == 0)
			return unit->seconds;
	return NAN;
}

static double spelled_seconds(const char *text)
{
	double seconds = 0, part;

	for (bool first = true; (text = scan_real(text, &part)) && part >= 0; first = false) {
		size_t length = 0;

		while (isalpha((unsigned char)text[length]))
			length++;
		if (length == 0 && !first)
			break;
		seconds += part * unit_seconds(text, length);
		text = skip_blanks(text + length);
		if (*text == '\0')
			return seconds;
		if (length == 0)
			break;
	}
	return NAN;
}

int parse_duration(const char *text, double *ret_ns)
{
	bool is_clock = strchr(text, ':') || (strchr(text, '-') && !strpbrk(text, "eE"));
	double ns = 1e9 * (is_clock ? clock_seconds(text) : spelled_seconds(text));

	if (!(ns < 0x1p63))
		return -EINVAL;
	*ret_ns = ns;
	return 0;
}

int parse_time_left(const char *text, time_t now, double *ret_ns)
{
	static const char *const no_limit[] = {
		"UNLIMITED", "INFINITE", "NOT_SET", "NONE", "N/A", "Unknown", "Partition_Limit",
	};
	struct tm local = { .tm_isdst = -1 };
	const char *rest = strptime(text, " %Y-%m-%dT%H:%M:%S ", &local);

	if (streq(rest, "")) {
		*ret_ns = 1e9 * fmax(difftime(mktime(&local), now), 0);
		return 0;
	}
	FOREACH(word, no_limit, ELEMENTSOF(no_limit)) {
		if (is_word(skip_blanks(text), *word)) {
			*ret_ns = INFINITY;
			return 0;
		}
	}
	return parse_duration(text, ret_ns);
}
