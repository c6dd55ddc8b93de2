/* SPDX-License-Identifier: MIT */

/*
 * As in forecast/price.c, the machine's figures price a phase's memory traffic, and what is left of
 * its time goes with the speed of arithmetic. Each part is then priced at the device's rate. With a
 * share s on the device, a step takes
 *
 *     max((1 - s) host, launches + s (device + transfer), bus)
 */

#include "insight/offload/quote.h"
#include <math.h>

/* Arithmetic hides some of the traffic, and not all that is streamed comes from afar. */
#define MEMORY_SHARE_MAX 0.8

/* The items that one compute unit of a GPU needs at once, to keep its lanes busy. */
#define UNIT_ITEMS 128

/* Below this on either side, it is no co-run. */
#define SHARE_MIN 0.05

const char *const verdict_names[VERDICTS] = {
	[VERDICT_CPU] = "cpu",
	[VERDICT_GPU] = "gpu",
	[VERDICT_BOTH] = "both",
};

struct quote quote_price(struct traits *traits, const struct machine *machine,
                         const struct accelerator *device)
{
	double threads = traits->threads, vector = traits->vector_share;
	double bytes = fmax(traits->streamed_bytes, traits->footprint_bytes);
	double near_ns = machine_byte_ns(machine, traits->footprint_bytes / threads, threads);
	double far_ns = machine_sweep_ns(machine, machine->memory_bytes, threads);
	double memory_ns = fmin(bytes * near_ns / threads, MEMORY_SHARE_MAX * traits->ns);
	double slowness =
		threads *
		((1 - vector) * machine->scalar_flops_per_ns / device->scalar_flops_per_ns +
	         vector * machine->vector_flops_per_ns / device->vector_flops_per_ns);
	bool is_uncached = machine->n_caches == 0 ||
	                   traits->footprint_bytes > machine->cache_bytes[machine->n_caches - 1];

	/* The device's caches are taken to help it as much as the host's do. */
	struct quote quote = {
		.host_ns = traits->ns,
		.device_ns = (traits->ns - memory_ns) * slowness +
		             memory_ns * threads / far_ns / device->bytes_per_ns,
		.launches_ns = traits->launches * device->launch_ns,
	};

	quote.device_ns *= fmax(
		device->units * (device->is_cpu ? 1 : UNIT_ITEMS) / traits->values[TRAIT_WIDTH], 1);
	if (!device->shares_memory)
		quote.transfer_ns = traits->values[TRAIT_TRANSFER] / device->transfer_bytes_per_ns;
	else if (is_uncached)
		quote.bus_ns = fmin(traits->footprint_bytes / fmax(machine->shared_bytes_per_ns,
		                                                   device->bytes_per_ns),
		                    traits->ns);

	/* A driver that runs on the host's cores has only those to add that the phase leaves. */
	if (device->is_cpu)
		quote.bus_ns = fmax(quote.bus_ns, traits->ns * fmin(threads / machine->cores, 1));
	traits->values[TRAIT_PRICE] = quote_ns(&quote, 1) / quote.host_ns;
	return quote;
}

double quote_ns(const struct quote *quote, double share)
{
	double device_ns = quote->launches_ns + share * (quote->device_ns + quote->transfer_ns);

	if (share == 0)
		return quote->host_ns;
	return fmax(fmax((1 - share) * quote->host_ns, device_ns), quote->bus_ns);
}

double quote_share(const struct quote *quote, enum offload_verdict verdict)
{
	double share = (quote->host_ns - quote->launches_ns) /
	               (quote->host_ns + quote->device_ns + quote->transfer_ns);

	return verdict == VERDICT_BOTH ? CLAMP(share, SHARE_MIN, 1 - SHARE_MIN)
	                               : verdict == VERDICT_GPU;
}

enum offload_verdict verdict_choose(const double ns[VERDICTS])
{
	enum offload_verdict alone =
		ns[VERDICT_GPU] * VERDICT_TOLERANCE < ns[VERDICT_CPU] ? VERDICT_GPU : VERDICT_CPU;

	return ns[VERDICT_BOTH] * VERDICT_TOLERANCE < ns[alone] ? VERDICT_BOTH : alone;
}

enum offload_verdict quote_verdict(const struct quote *quote)
{
	double ns[VERDICTS];

	for (enum offload_verdict verdict = 0; verdict < VERDICTS; verdict++)
		ns[verdict] = quote_ns(quote, quote_share(quote, verdict));
	return verdict_choose(ns);
}
