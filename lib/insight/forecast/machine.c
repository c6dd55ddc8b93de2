/* SPDX-License-Identifier: MIT */
#include "insight/forecast/machine.h"
#include <math.h>

/* The distances between two uses of a byte are spread over so many octaves below the whole. */
#define REUSE_OCTAVES 4

struct machine_sweep machine_sweep_at(const struct machine *machine, double bytes)
{
	const struct machine_sweep *low = machine->sweeps, *last = low + machine->n_sweeps - 1;
	double part;

	while (low < last && low[1].bytes <= bytes)
		low++;
	if (low == last || !(bytes > low->bytes))
		return *low;

	part = log(bytes / low->bytes) / log(low[1].bytes / low->bytes);
	return (struct machine_sweep){
		bytes,
		1 / ((1 - part) / low->bytes_per_ns + part / low[1].bytes_per_ns),
		(1 - part) * low->latency_ns + part * low[1].latency_ns,
	};
}

double machine_sweep_ns(const struct machine *machine, double bytes, double threads)
{
	size_t n = machine->n_caches;
	double sharers = fmin(threads, machine->cores), ns;

	if (n > 1 && bytes <= machine->cache_bytes[n - 2])
		sharers = 1;
	ns = 1 / machine_sweep_at(machine, bytes * sharers).bytes_per_ns;
	if (n > 0 && bytes * sharers > machine->cache_bytes[n - 1])
		ns *= fmax(sharers * machine->sweeps[machine->n_sweeps - 1].bytes_per_ns /
		                   machine->shared_bytes_per_ns,
		           1);
	return ns;
}

double machine_byte_ns(const struct machine *machine, double bytes, double threads)
{
	double sum = 0;

	for (int octave = 0; octave <= REUSE_OCTAVES; octave++)
		sum += machine_sweep_ns(machine, ldexp(bytes, -octave), threads);
	return sum / (REUSE_OCTAVES + 1);
}
