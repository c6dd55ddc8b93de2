/* SPDX-License-Identifier: MIT */
#include "offload/offers.h"
#include "cli.h"
#include "forecast/json.h"
#include "offload/devices.h"
#include "offload/lessons.h"

#define PHASES_MAX 12
#define PHASE_SHARE_MIN 0.02

struct line {
	const struct study_phase *phase;
	struct traits traits;
	struct offer offer;
	bool has_verdict;
};

struct sheet {
	const struct advisor *advisor;
	const char *excuse;
	double step_ns;
	double offloaded_ns; /* NaN where no phase has a verdict */
	struct line lines[PHASES_MAX];
	size_t n_lines;
};

static void fill(struct sheet *sheet, const struct study *study, const struct workload *workload)
{
	double saved_ns = NAN;

	FOREACH(phase, study->phases, MIN(study->n_phases, PHASES_MAX)) {
		struct line *line = &sheet->lines[sheet->n_lines];

		if (!(phase->share >= PHASE_SHARE_MIN))
			continue;

		sheet->n_lines++;
		*line = (struct line){ phase, .traits = traits_measure(study, workload, phase) };
		line->has_verdict = sheet->advisor && !line->traits.obstacle;
		if (!line->has_verdict)
			continue;
		line->offer = advisor_offer(sheet->advisor, &line->traits);
		saved_ns = fmax(saved_ns, 0) + line->traits.ns - line->offer.ns;
	}
	sheet->step_ns = workload_step_ns(workload);
	sheet->offloaded_ns = sheet->step_ns - saved_ns;
}

static struct phrase say_number(double value)
{
	return isnan(value) ? phrase_format("-") : phrase_format("%.2f", value);
}

static void print_traits(const struct sheet *sheet)
{
	printf("%6s %7s %7s %8s %9s %9s %6s  %s\n", "SHARE", "FLOP/B", "WIDTH", "BRANCHES",
	       "IRREGULAR", "TRANSFER", "GB/s", "PHASE");
	FOREACH(line, sheet->lines, sheet->n_lines) {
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

static struct phrase say_costs(const struct line *line)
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
		return phrase_format("%s; the memory that they share allows no less than %s",
		                     costs.text, format_duration(quote->bus_ns).text);
	return costs;
}

static void print_verdict(const struct line *line)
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
}

static void print_sheet(const struct sheet *sheet)
{
	print_traits(sheet);
	if (!sheet->advisor) {
		putchar('\n');
		print_hanging("no verdict: ", sheet->excuse);
		return;
	}

	FOREACH(line, sheet->lines, sheet->n_lines)
		print_verdict(line);
	putchar('\n');
	print_hanging("device  ", device_describe(sheet->advisor->device).text);
	if (sheet->advisor->n_lessons == 0)
		print_hanging(
			"        ",
			"its prices know nothing of branches and scattered accesses until 'phasectl offload --train' has run");
	if (sheet->offloaded_ns < sheet->step_ns)
		print_hanging(
			"step    ",
			phrase_format(
				"%s, and not %s: %.2f times as fast, if the rounds of those loops do not depend on each other",
				format_duration(sheet->offloaded_ns).text,
				format_duration(sheet->step_ns).text,
				sheet->step_ns / sheet->offloaded_ns)
				.text);
	else if (!isnan(sheet->offloaded_ns))
		printf("step    stays at %s\n", format_duration(sheet->step_ns).text);
}

static json_t *line_json(const struct line *line)
{
	const struct offer *offer = &line->offer;
	json_t *object = json_pack(
		"{sI ss so so ss? sn}", "phase", (json_int_t)line->phase->phase->id, "label",
		phrase_format("%s", line->phase->phase->label).text, "share",
		json_fraction(line->phase->share), "traits", traits_to_json(&line->traits),
		"obstacle", line->traits.obstacle, "verdict");

	if (line->has_verdict)
		json_object_update_new(
			object, json_pack("{ss ss so so so so so so}", "verdict",
		                          verdict_names[offer->verdict], "basis",
		                          offer->by_tree ? "tree" : "prices", "device_share",
		                          json_fraction(offer->share), "offloaded_ns",
		                          json_whole(offer->ns), "device_ns",
		                          json_whole(offer->quote.device_ns), "launches_ns",
		                          json_whole(offer->quote.launches_ns), "transfer_ns",
		                          json_whole(offer->quote.transfer_ns), "bus_ns",
		                          json_whole(offer->quote.bus_ns)));
	return object;
}

static json_t *sheet_json(const struct sheet *sheet)
{
	json_t *phases = json_array();

	FOREACH(line, sheet->lines, sheet->n_lines)
		json_array_append_new(phases, line_json(line));
	return json_pack("{ss? ss? so so so so}", "device",
	                 sheet->advisor ? phrase_format("%s", sheet->advisor->device->name).text
	                                : NULL,
	                 "obstacle", sheet->excuse, "iteration_ns", json_whole(sheet->step_ns),
	                 "offloaded_ns", json_whole(sheet->offloaded_ns), "gain",
	                 json_fraction(sheet->step_ns / sheet->offloaded_ns), "phases", phases);
}

int offers_show(const struct study *study, const struct advisor *advisor, const char *excuse,
                bool json)
{
	struct sheet sheet = { advisor, .excuse = excuse };
	struct workload workload;

	if (workload_measure(study->process, study->loop, &workload) < 0)
		return cli_fail("out of memory");

	fill(&sheet, study, &workload);
	if (sheet.n_lines == 0)
		return cli_fail("the job's steps have no phases yet; let it run longer");
	if (json)
		return cli_print_json(sheet_json(&sheet));
	print_sheet(&sheet);
	return EXIT_SUCCESS;
}
