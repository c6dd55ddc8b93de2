/* SPDX-License-Identifier: MIT */
#include "util/format.h"
#include "util/macro.h"
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

PRINTF(1, 2) static struct formatted format(const char *pattern, ...)
{
	struct formatted result;
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(result.text, sizeof(result.text), pattern, arguments);
	va_end(arguments);
	return result;
}

/* Three significant digits, in the largest unit that leaves a value of about 1 or more. */
static struct formatted format_scaled(double value, double base, const char *const *units)
{
	size_t unit = 0;

	for (; fabs(value) >= 999.5 && units[unit + 1]; unit++)
		value /= base;

	int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;

	return format("%.*f %s", decimals, value, units[unit]);
}

struct formatted format_duration(double ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };
	const char *sign = ns < 0 ? "-" : "";
	double s = round(fabs(ns) / 1e9);

	if (!isfinite(ns))
		return format("-");
	if (s < 120)
		return format_scaled(ns, 1000, units);
	if (s < 3600)
		return format("%s%.0f min %02.0f s", sign, floor(s / 60), fmod(s, 60));
	if (s < 2 * 86400)
		return format("%s%.0f h %02.0f min", sign, floor(s / 3600),
		              fmod(floor(s / 60), 60));
	return format("%s%.0f d %02.0f h", sign, floor(s / 86400), fmod(floor(s / 3600), 24));
}

struct formatted format_count(double count)
{
	struct formatted result = { "" };
	char digits[24], *out = result.text;
	int n = snprintf(digits, sizeof(digits), "%.0f", fmin(fmax(count, 0), 0x1p64));

	for (int i = 0; i < n; i++) {
		if (i > 0 && (n - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

struct formatted format_amount(double amount)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", NULL };
	struct formatted result =
		isfinite(amount) ? format_scaled(amount, 1000, units) : format("-");
	char *space = strchr(result.text, ' ');

	if (space)
		memmove(space, space + 1, strlen(space));
	return result;
}

struct formatted format_bytes(double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL };

	return isfinite(bytes) ? format_scaled(bytes, 1024, units) : format("-");
}

struct formatted format_percent(double fraction)
{
	double size = fabs(fraction);
	int decimals = size == 0 || size >= 0.0995 ? 0 : size >= 0.00995 ? 1 : 2;

	return isfinite(fraction) ? format("%.*f%%", decimals, 100 * fraction) : format("-");
}

struct formatted format_date(double realtime_ns)
{
	time_t seconds = realtime_ns > 0 && realtime_ns < 0x1p64 ? (time_t)(realtime_ns / 1e9) : 0;
	struct formatted result = { "-" };
	struct tm local;

	if (seconds > 0 && localtime_r(&seconds, &local))
		strftime(result.text, sizeof(result.text), "%F %R", &local);
	return result;
}
