/* SPDX-License-Identifier: MIT */
#include "view/nest.h"
#include "cli.h"
#include "view/document.h"

/* Deeper levels are listed, but no longer indented. */
#define INDENT_LEVELS 8

/* The columns before the place. */
#define HEAD_COLUMNS 30

struct level {
	const struct run_loop *loop;
	const struct run_loop *parent;
	int depth;
};

/* A broken log may have a cycle of parents. Each of its loops then stands by itself. */
static const struct run_loop *parent_of(const struct run_process *process,
                                        const struct run_loop *loop)
{
	return !loop->parent || run_loop_is_within(process, loop, loop)
	               ? NULL
	               : run_process_loop(process, loop->parent);
}

/* Each loop, followed by those within it. NULL when out of memory. */
static struct level *order_levels(const struct run_process *process)
{
	size_t n = process->n_loops;
	struct level *levels = calloc(n + 1, sizeof(*levels));
	const struct level *open = NULL;

	if (!levels)
		return NULL;
	for (size_t i = 0; i < n; i++)
		levels[i] = (struct level){ .loop = process->loops[i],
			                    .parent = parent_of(process, process->loops[i]) };

	/* The first `placed` are in order. Next comes a child of `open`, or else of its parent. */
	for (size_t placed = 0, i; placed < n;) {
		for (i = placed; i < n && levels[i].parent != (open ? open->loop : NULL); i++)
			;
		if (i < n) {
			struct level next = levels[i];

			next.depth = open ? open->depth + 1 : 0;
			memmove(levels + placed + 1, levels + placed, (i - placed) * sizeof(next));
			levels[placed] = next;
			open = &levels[placed++];
			continue;
		}
		if (!open)
			break;
		for (const struct run_loop *parent = open->parent; open && open->loop != parent;)
			open = parent ? open - 1 : NULL;
	}
	return levels;
}

static uint64_t rounds_of(const struct run_loop *loop)
{
	const struct run_step *last = loop->n_steps ? &loop->steps[loop->n_steps - 1] : NULL;

	return MAX(loop->about->rounds, last ? last->index + last->count : 0);
}

static double round_ns(const struct run_loop *loop)
{
	if (loop->iterations > 0)
		return (double)loop->total_ns / loop->iterations;
	return loop->period_ns > 0 ? (double)loop->period_ns : NAN;
}

/* Of a loop without steps, only the total is known. */
static int measure(const struct run_process *process, const struct run_loop *loop, struct eta *ret)
{
	int r = eta_glance(process, loop, ret);

	if (loop->n_steps == 0) {
		ret->progress.done.value = NAN;
		ret->progress.total = loop->about->total;
		ret->progress.total_is_limit = loop->about->total && loop->about->total_is_limit;
	}
	return r;
}

static struct phrase words_verdict(const struct run_loop *loop, bool is_main)
{
	const char *role = is_main ? "main loop" : loop->main_ns ? "main at times" : "not main";
	const char *verdict = loop->about->verdict;
	struct phrase confidence = { "" };

	if (is_main && !loop->main)
		return phrase_format("%s: of those that were main, it ran longest", role);
	if (is_main && !isnan(loop->confidence))
		confidence =
			phrase_format(" (confidence %s)", format_percent(loop->confidence).text);
	return phrase_format("%s%s%s%s", role, confidence.text, verdict ? ": " : "", verdict ?: "");
}

static void print_level(const struct level *level, const struct eta *eta, bool is_main)
{
	const struct run_loop *loop = level->loop;
	const struct progress *progress = &eta->progress;
	int indent = 2 * MIN(level->depth, INDENT_LEVELS);
	struct phrase blank = phrase_format("%*s", HEAD_COLUMNS + indent, "");
	struct phrase place = words_place(loop);

	if (!*place.text)
		place = phrase_format("no place is known (%s)", loop_method_names[loop->method]);
	printf("%c%4ju %11s %10s  %*s%s\n", is_main ? '*' : ' ', (uintmax_t)loop->id,
	       format_count(rounds_of(loop)).text, format_duration(round_ns(loop)).text, indent, "",
	       place.text);
	if (loop->n_steps > 0 && progress_is_known(progress))
		print_hanging(blank.text, words_progress(eta, false).text);
	else if (progress->total)
		printf("%s%s%s rounds in all\n", blank.text,
		       progress->total_is_limit ? "at most " : "",
		       format_count(progress->total).text);
	print_hanging(blank.text, words_verdict(loop, is_main).text);
}

int nest_print(const struct run_process *process)
{
	CLEANUP(freep) struct level *levels = order_levels(process);
	struct eta eta;

	if (!levels)
		return cli_fail("out of memory");

	printf("%s\n\n%5s %11s %10s  %s\n", words_process(process, TEXT_COLUMNS - 26).text, "LOOP",
	       "ROUNDS", "EACH", "WHERE");
	FOREACH(level, levels, process->n_loops) {
		if (measure(process, level->loop, &eta) < 0)
			return cli_fail("out of memory");
		print_level(level, &eta, level->loop == run_process_main_loop(process));
	}
	return EXIT_SUCCESS;
}

static json_t *level_to_json(const struct run_process *process, const struct level *level)
{
	const struct run_loop *loop = level->loop;
	json_t *object;
	struct eta eta;

	if (measure(process, loop, &eta) < 0)
		return NULL;

	/* clang-format off */
	object = json_pack("{sI so si sb so so so sI so so so sb}",
		"loop", (json_int_t)loop->id,
		"parent", document_count(level->parent ? level->parent->id : 0),
		"depth", level->depth,
		"main", loop == run_process_main_loop(process),
		"code", document_text(loop->about->code ? phrase_format("0x%jx", (uintmax_t)loop->about->code).text : NULL),
		"where", document_where(loop),
		"rounds", document_whole(rounds_of(loop)),
		"iterations", (json_int_t)loop->iterations,
		"period_ns", document_whole(round_ns(loop)),
		"confidence", document_real(loop->confidence),
		"verdict", document_text(loop->about->verdict),
		"lost", loop->lost);
	/* clang-format on */
	document_merge(&object, document_progress(&eta));
	return object;
}

json_t *nest_to_json(const struct run_process *process)
{
	CLEANUP(freep) struct level *levels = order_levels(process);
	json_t *object = document_identity(process), *loops = levels ? json_array() : NULL;

	FOREACH(level, levels, levels ? process->n_loops : 0)
		document_append(&loops, level_to_json(process, level));
	document_merge(&object, json_pack("{so}", "loops", loops));
	return object;
}
