/* SPDX-License-Identifier: MIT */
#include "analysis/loop/count.h"
#include "stats/stats.h"
#include "util/clock.h"
#include "util/hash.h"
#include <errno.h>

/* An interpreter may read an instruction again while it runs it, as when it specialises it. */
#define REREADS_MAX 2

/* Fewer samples say nothing of what a round ran. */
#define NOVELTY_SAMPLES_MIN 4

#define PERIOD_ROUNDS 31
#define EXACT_ROUNDS_MIN 12

int count_new(struct control *control, const struct marker_request *request, struct instant now,
              struct count **ret)
{
	CLEANUP(freep) struct count *count = calloc(1, sizeof(*count));
	int r = count ? probe_init(&count->probe, control, *request, now.time_ns) : -ENOMEM;

	if (r < 0)
		return r;

	count->began = count->tended = now;
	count->parts = 1;
	*ret = TAKE_PTR(count);
	return 0;
}

void count_free(struct count *count)
{
	if (count)
		probe_done(&count->probe);
	free(count);
}

void count_inherit(struct count *count, const struct count *other)
{
	memcpy(count->seen_code, other->seen_code, sizeof(count->seen_code));
	memcpy(count->earlier_code, other->seen_code, sizeof(count->seen_code));
	count->n_all_samples = other->n_all_samples;
	count->novelty = other->novelty;
	count->parts = other->parts;
	count->inherited = true;
}

void count_sample(struct count *count, const struct sample *sample, uint64_t branch)
{
	uint64_t hash = hash_u64(sample->function->code);
	uint64_t word = hash / 64 % CODE_SET_WORDS, bit = UINT64_C(1) << hash % 64;
	uint16_t *bin = &count->profile.bins[hash_pair(hash, branch) % PROFILE_BINS];

	*bin += *bin < UINT16_MAX;
	count->novelty += (!(count->seen_code[word] & bit) - count->novelty) * 2 /
	                  (double)(count->n_all_samples++ + UINT64_C(2) * NOVELTY_SAMPLES_MIN);
	count->seen_code[word] |= bit;
	count->n_samples++;
	count->n_novel_samples += !(count->earlier_code[word] & bit);
}

/* What came before the first hit is only the end of a round, and sets no standard. */
static bool end_round(struct count *count)
{
	bool novel = MIN(count->n_samples, count->n_earlier_samples) >= NOVELTY_SAMPLES_MIN &&
	             3 * count->n_novel_samples > 2 * count->n_samples;

	memcpy(count->earlier_code, count->seen_code, sizeof(count->seen_code));
	if (count->n_hits > 0)
		count->n_earlier_samples =
			MIN(count->n_earlier_samples + count->n_samples, NOVELTY_SAMPLES_MIN);
	count->n_samples = count->n_novel_samples = 0;
	return novel;
}

static bool is_reread(const struct count *count, struct instant at)
{
	return count->n_hits > 0 && !count->resumed_ns && count->rereads < REREADS_MAX &&
	       less_by(at.own_ns, count->last_own_ns) < ROUND_MIN_NS;
}

void count_take_reading(struct count *count, const struct progress *progress)
{
	if (progress->read_until_ns)
		count->unplaced = *progress;
	else if (count->n_hits > 0 && (progress->time_ns ? progress->time_ns == count_last_ns(count)
	                                                 : probe_is_unbroken(&count->probe)))
		counter_compare(&count->counter, progress, count->n_hits - 1);
}

/* A reading during which a round began may be of either round. */
void count_place_reading(struct count *count, uint64_t now_ns)
{
	struct progress progress = count->unplaced;

	if (progress.read_until_ns == 0 || now_ns <= progress.read_until_ns)
		return;

	count->unplaced.read_until_ns = progress.read_until_ns = 0;
	if (count_last_ns(count) < progress.read_from_ns)
		count_take_reading(count, &progress);
}

/* Rounds may be missed as watching gives way to reading, or the other way round. */
void count_note_mark(struct count *count, const struct record_mark *mark)
{
	if (mark->kind != count->kind) {
		counter_break(&count->counter);
		count->unbroken_from = count->n_hits;
	}
	count->kind = mark->kind;
	count->rounds_read = mark->rounds;
}

bool count_hit(struct count *count, struct instant at, bool own, bool bytecode)
{
	count->resumed_ns = probe_hit(&count->probe) ?: count->resumed_ns;
	if (!own)
		return false;
	if (bytecode && is_reread(count, at)) {
		count->rereads++;
		return false;
	}

	count->rereads = 0;
	count->last_own_ns = at.own_ns;
	if (!count->resumed_ns && ++count->part < count->parts)
		return false;

	if (count->resumed_ns) {
		counter_break(&count->counter);
		count->unbroken_from = count->n_hits;
	}
	at.time_ns = MAX(at.time_ns, count_last_ns(count) + 1);
	count->hits[count->n_hits % COUNT_HITS] =
		(struct hit){ at, count->resumed_ns, count->kind != MARK_EXACT, end_round(count),
		              count->profile };
	count->n_hits++;
	count->profile = (struct round_profile){ 0 };
	count->resumed_ns = count->part = 0;
	return true;
}

void count_in_parts(struct count *count, unsigned parts)
{
	uint64_t first = MAX(count->unbroken_from, count_oldest(count)), n = 0;
	struct instant kept[COUNT_HITS];

	for (uint64_t i = first + (count->n_hits - 1 - first) % parts; i < count->n_hits;
	     i += parts)
		kept[n++] = count_at(count, i)->at;
	for (uint64_t i = 0; i < n; i++)
		count->hits[i] =
			(struct hit){ .at = kept[i], .estimated = count->kind != MARK_EXACT };

	count->n_hits = n;
	count->unbroken_from = 0;
	count->parts = parts;
	count->counter = (struct counter){ 0 };
	count->cursor = (struct cursor){ 0 };
}

/* The hit from which so many whole rounds are kept, or as many as there are. */
static uint64_t first_of_rounds(const struct count *count, size_t n)
{
	uint64_t first = less_by(count->n_hits, 1);

	for (; first > count_oldest(count) && n > 0; first--)
		n -= !count_at(count, first)->resumed_ns;
	return first;
}

/* Estimated rounds would only blur what enough exact ones since then show. */
static uint64_t first_of_evidence(const struct count *count)
{
	uint64_t first = first_of_rounds(count, EVIDENCE_ROUNDS), exact = count->n_hits;

	while (exact > first && !count_at(count, exact - 1)->estimated)
		exact--;
	return count->n_hits - exact > EXACT_ROUNDS_MIN ? exact : first;
}

void count_evidence(const struct count *count, struct instant now, struct evidence *ret)
{
	ret->n_rounds = ret->n_unbroken = 0;
	ret->ticked = count->n_hits > 0;
	ret->estimated = false;
	ret->first_ns = 0;
	ret->novelty = count->novelty;
	ret->open_ns = (double)less_by(now.own_ns, count->began.own_ns);
	if (!ret->ticked)
		return;

	for (uint64_t i = first_of_evidence(count) + 1; i < count->n_hits; i++) {
		const struct hit *hit = count_at(count, i);

		ret->estimated |= hit->estimated;
		ret->n_unbroken = hit->resumed_ns ? 0 : ret->n_unbroken + 1;
		if (!hit->resumed_ns)
			ret->rounds[ret->n_rounds++] = (struct round){
				(double)less_by(hit->at.own_ns, count_at(count, i - 1)->at.own_ns),
				(double)less_by(hit->at.busy_ns,
				                count_at(count, i - 1)->at.busy_ns),
				hit->novel,
				&hit->profile,
			};
	}

	if (count_oldest(count) == 0)
		ret->first_ns = (double)less_by(count->hits[0].at.own_ns, count->began.own_ns);
	ret->open_ns = (double)less_by(now.own_ns, count_at(count, count->n_hits - 1)->at.own_ns);
	if (count->probe.n_hits >= count->probe.granted)
		ret->open_ns = 0;
	else if (count->probe.resumed_ns > count_last_ns(count))
		ret->open_ns = MIN(ret->open_ns, less_by(now.time_ns, count->probe.resumed_ns));
}

double count_period_ns(const struct count *count)
{
	double lengths_ns[PERIOD_ROUNDS];
	size_t n = 0;

	for (uint64_t i = first_of_rounds(count, PERIOD_ROUNDS) + 1; i < count->n_hits; i++)
		if (!count_at(count, i)->resumed_ns)
			lengths_ns[n++] = (double)(count_at(count, i)->at.time_ns -
			                           count_at(count, i - 1)->at.time_ns);
	return n > 0 ? stats_median(lengths_ns, n) : 0;
}
