/* SPDX-License-Identifier: MIT */
#include "offload/tree.h"
#include "cli.h"
#include "forecast/json.h"
#include "insight/offload/score.h"
#include "offload/devices.h"

static void print_node(const struct decision_tree *tree, size_t index, int indent)
{
	const struct decision *node = &tree->nodes[index];

	if (!node->asks) {
		printf("%*s%s (%zu kernel%s)\n", indent, "", verdict_names[node->verdict],
		       node->n_examples, plural(node->n_examples));
		return;
	}
	printf("%*sif %s > %.3g:\n", indent, "", trait_names[node->trait], node->limit);
	print_node(tree, 2 * index + 2, indent + 4);
	printf("%*selse:\n", indent, "");
	print_node(tree, 2 * index + 1, indent + 4);
}

static json_t *node_json(const struct decision_tree *tree, size_t index)
{
	const struct decision *node = &tree->nodes[index];

	if (!node->asks)
		return json_pack("{ss si}", "verdict", verdict_names[node->verdict], "kernels",
		                 (int)node->n_examples);
	return json_pack("{ss so so so}", "trait", trait_names[node->trait], "limit",
	                 json_fraction(node->limit), "above", node_json(tree, 2 * index + 2),
	                 "below", node_json(tree, 2 * index + 1));
}

static void print_score(const struct training *training, const struct advisor_score *score)
{
	size_t n = training->n_lessons;

	puts("\nEach kernel by a sweep, and by what the others teach");
	printf("  %-12s %-5s %6s %6s   %-7s %6s %8s\n", "KERNEL", "BEST", "DEVICE", "GAIN",
	       "VERDICT", "DEVICE", "OF BEST");
	for (size_t i = 0; i < n; i++) {
		const struct held_out *kernel = &score->kernels[i];

		printf("  %s %-5s %5.0f%% %5.2fx   %-7s %5.0f%% %7.0f%%%s\n",
		       phrase_pad(training->lessons[i].kernel, 12).text,
		       verdict_names[kernel->best], 100 * kernel->best_share, kernel->best_gain,
		       training->lessons[i].traits.obstacle ? "-"
		                                            : verdict_names[kernel->offer.verdict],
		       100 * kernel->offer.share, 100 * kernel->efficiency,
		       kernel->is_right ? "" : "  wrong");
	}
	printf("\nverdicts  %zu of %zu are right; always '%s' gets %zu, and the prices alone %zu\n",
	       score->n_right, n, verdict_names[score->constant], score->n_constant_right,
	       score->n_prices_right);
	printf("splits    reach %s of the best; halves reach %s, and the prices alone %s\n",
	       format_percent(score->efficiency).text,
	       format_percent(score->halves_efficiency).text,
	       format_percent(score->prices_efficiency).text);
}

static json_t *score_json(const struct training *training, const struct advisor_score *score)
{
	json_t *kernels = json_array();

	for (size_t i = 0; i < training->n_lessons; i++) {
		const struct held_out *kernel = &score->kernels[i];
		const struct lesson *lesson = &training->lessons[i];

		json_array_append_new(
			kernels,
			json_pack("{ss ss sf sf ss? sf sb sf}", "kernel", lesson->kernel, "best",
		                  verdict_names[kernel->best], "best_share", kernel->best_share,
		                  "best_gain", kernel->best_gain, "verdict",
		                  lesson->traits.obstacle ? NULL
		                                          : verdict_names[kernel->offer.verdict],
		                  "share", kernel->offer.share, "right", kernel->is_right,
		                  "efficiency", kernel->efficiency));
	}
	return json_pack("{so si sf s{ss si si sf sf}}", "kernels", kernels, "right",
	                 (int)score->n_right, "efficiency", score->efficiency, "baselines",
	                 "constant", verdict_names[score->constant], "constant_right",
	                 (int)score->n_constant_right, "prices_right", (int)score->n_prices_right,
	                 "prices_efficiency", score->prices_efficiency, "halves_efficiency",
	                 score->halves_efficiency);
}

int tree_show(const struct training *training, bool json)
{
	struct advisor_score score;
	struct advisor advisor;

	advisor_init(&advisor, &training->machine, &training->device, training->lessons,
	             training->n_lessons, NULL);
	advisor_score(&training->machine, &training->device, training->lessons, training->n_lessons,
	              &score);
	if (json)
		return cli_print_json(json_pack("{ss so so so}", "device", training->device.name,
		                                "threads", json_whole(advisor.threads), "tree",
		                                node_json(&advisor.tree, 0), "held_out",
		                                score_json(training, &score)));

	print_hanging("device    ", device_describe(&training->device).text);
	printf("host      %.0f thread%s\n\n", advisor.threads, advisor.threads == 1 ? "" : "s");
	print_node(&advisor.tree, 0, 2);
	print_score(training, &score);
	return EXIT_SUCCESS;
}
