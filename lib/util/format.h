/* SPDX-License-Identifier: MIT */
#pragma once

/* Quantities as a person reads them. Returned by value: printf("%s", format_bytes(n).text). */

struct formatted {
	char text[32];
};

/* "850 us", "23.4 ms", "1.20 s", "4 min 10 s", "2 h 05 min", "3 d 04 h"; "-" for NaN. */
struct formatted format_duration(double ns);

/* "2027-01-31 18:00" from a Unix time, in the local zone; "-" for 0 or NaN. */
struct formatted format_date(double realtime_ns);

/* "412", "20,000". */
struct formatted format_count(double count);

/* "412", "20.0k", "5.78M", "1.20G"; "-" for NaN. */
struct formatted format_amount(double amount);

/* "512 B", "1.50 MiB"; "-" for NaN. */
struct formatted format_bytes(double bytes);

/* "0.25%", "7.5%", "85%" from a fraction; "-" for NaN. */
struct formatted format_percent(double fraction);
