/* SPDX-License-Identifier: MIT */
#include "offload/offers.h"
#include "cli.h"
#include "forecast/json.h"
#include "insight/offload/plan.h"
#include "offload/devices.h"
#include "offload/lessons.h"

/* With less of a phase in counted loops, its verdict rests on a guess about the rest. */
#define COUNTED_SHARE_SURE 0.9

struct sheet {
	const struct advisor *advisor;
	const char *excuse;
	struct offload_plan plan;
};

static struct phrase say_number(double value)
{
	return isnan(value) ? phrase_format("-") : phrase_format("%.2f", value);
}

static void print_traits(const struct sheet *sheet)
{
	printf("%6s %7s %7s %8s %9s %9s %6s  %s\n", "SHARE", "FLOP/B", "WIDTH", "BRANCHES",
	       "IRREGULAR", "TRANSFER", "GB/s", "PHASE");
	FOREACH(line, sheet->plan.phases, sheet->plan.n_phases) {
		const double *values = line->traits.values;

		printf("%6s %7s %7s %8s %9s %9s %6s  %s\n", format_percent(line->phase->share).text,
		       say_number(values[TRAIT_INTENSITY]).text,
		       format_amount(values[TRAIT_WIDTH]).text,
		       format_percent(values[TRAIT_BRANCHING]).text,
		       format_percent(values[TRAIT_IRREGULAR]).text,
		       format_bytes(values[TRAIT_TRANSFER]).text,
		       say_number(values[TRAIT_BANDWIDTH]).text,
		       phrase_fit(line->phase->phase->label, 20).text);
	}
}

static struct phrase say_costs(const struct planned_phase *line)
{
	const struct quote *quote = &line->offer.quote;
	struct phrase costs = phrase_format(
		"alone, the device would need %s for the work and %s for %.0f launch%s",
		format_duration(quote->device_ns).text, format_duration(quote->launches_ns).text,
		ceil(line->traits.launches), line->traits.launches > 1 ? "es" : "");

	if (quote->transfer_ns > 0)
		return phrase_format("%s, and %s for transfers", costs.text,
		                     format_duration(quote->transfer_ns).text);
	if (quote->bus_ns > 0)
		return phrase_format("%s; what it shares with the host allows no less than %s",
		                     costs.text, format_duration(quote->bus_ns).text);
	return costs;
}

static void print_verdict(const struct planned_phase *line)
{
	const struct offer *offer = &line->offer;

	printf("\n%s\n", phrase_fit(line->phase->phase->label, TEXT_COLUMNS).text);
	if (!line->has_verdict) {
		print_hanging("  no verdict: ", line->traits.obstacle);
		return;
	}

	printf("  %s, by the %s", verdict_names[offer->verdict],
	       offer->by_tree ? "tree" : "prices");
	if (offer->verdict == VERDICT_BOTH)
		printf(", with %.0f%% on the device", 100 * offer->share);
	printf(": %s", format_duration(offer->ns).text);
	if (offer->verdict != VERDICT_CPU)
		printf(", and not %s", format_duration(line->traits.ns).text);
	putchar('\n');
	print_hanging("  ", say_costs(line).text);
	if (offer->is_too_large)
		printf("  but its %s do not fit into the device's memory\n",
		       format_bytes(line->traits.footprint_bytes).text);
	if (offer->is_resident)
		puts("  the arrays that no phase on the host uses must stay on the device");
	if (offer->verdict != VERDICT_CPU && line->traits.counted_share < COUNTED_SHARE_SURE)
		print_hanging(
			"  ",
			phrase_format(
				"%s of its time is not in counted loops; this holds only if that is spent within their rounds",
				format_percent(1 - line->traits.counted_share).text)
				.text);
}

static void print_sheet(const struct sheet *sheet)
{
	print_traits(sheet);
	if (!sheet->advisor) {
		putchar('\n');
		print_hanging("no verdict: ", sheet->excuse);
		return;
	}

	FOREACH(line, sheet->plan.phases, sheet->plan.n_phases)
		print_verdict(line);
	putchar('\n');
	print_hanging("device  ", device_describe(sheet->advisor->device).text);
	if (sheet->plan.processes > 1)
		printf("        shared by %.0f processes; launches and bytes are of them all\n",
		       sheet->plan.processes);
	if (sheet->advisor->n_lessons == 0)
		print_hanging(
			"        ",
			"its prices know nothing of branches and scattered accesses until 'phasectl offload --train' has run");
	if (sheet->plan.offloaded_ns < sheet->plan.step_ns)
		print_hanging(
			"step    ",
			phrase_format(
				"%s, and not %s: %.2f times as fast, if the rounds of those loops do not depend on each other",
				format_duration(sheet->plan.offloaded_ns).text,
				format_duration(sheet->plan.step_ns).text,
				sheet->plan.step_ns / sheet->plan.offloaded_ns)
				.text);
	else if (!isnan(sheet->plan.offloaded_ns))
		printf("step    stays at %s\n", format_duration(sheet->plan.step_ns).text);
}

static json_t *line_json(const struct planned_phase *line)
{
	const struct offer *offer = &line->offer;
	json_t *object = json_pack(
		"{sI ss so so so ss? sn}", "phase", (json_int_t)line->phase->phase->id, "label",
		phrase_format("%s", line->phase->phase->label).text, "share",
		json_fraction(line->phase->share), "counted_share",
		json_fraction(line->traits.counted_share), "traits", traits_to_json(&line->traits),
		"obstacle", line->traits.obstacle, "verdict");

	if (line->has_verdict)
		json_object_update_new(
			object,
			json_pack("{ss ss sb so so so so so so}", "verdict",
		                  verdict_names[offer->verdict], "basis",
		                  offer->by_tree ? "tree" : "prices", "resident",
		                  offer->is_resident, "device_share", json_fraction(offer->share),
		                  "offloaded_ns", json_whole(offer->ns), "device_ns",
		                  json_whole(offer->quote.device_ns), "launches_ns",
		                  json_whole(offer->quote.launches_ns), "transfer_ns",
		                  json_whole(offer->quote.transfer_ns), "bus_ns",
		                  json_whole(offer->quote.bus_ns)));
	return object;
}

static json_t *sheet_json(const struct sheet *sheet)
{
	json_t *phases = json_array();

	FOREACH(line, sheet->plan.phases, sheet->plan.n_phases)
		json_array_append_new(phases, line_json(line));
	return json_pack(
		"{ss? ss? so so so so so}", "device",
		sheet->advisor ? phrase_format("%s", sheet->advisor->device->name).text : NULL,
		"obstacle", sheet->excuse, "processes", json_whole(sheet->plan.processes),
		"iteration_ns", json_whole(sheet->plan.step_ns), "offloaded_ns",
		json_whole(sheet->plan.offloaded_ns), "gain",
		json_fraction(sheet->plan.step_ns / sheet->plan.offloaded_ns), "phases", phases);
}

int offers_show(const struct study *study, const struct advisor *advisor, const char *excuse,
                bool json)
{
	struct sheet sheet = { advisor, .excuse = excuse };

	if (offload_plan_init(&sheet.plan, study, advisor) < 0)
		return cli_fail("out of memory");
	if (sheet.plan.n_phases == 0)
		return cli_fail("the job's steps have no phases yet; let it run longer");
	if (json)
		return cli_print_json(sheet_json(&sheet));
	print_sheet(&sheet);
	return EXIT_SUCCESS;
}
