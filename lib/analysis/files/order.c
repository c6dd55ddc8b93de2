/* SPDX-License-Identifier: MIT */

/*
 * Each read is logged with its step. One that was made before votes for the number of steps in
 * between. While most of a step's reads agree on such a lag, a step to come is taken to read what
 * the step that far back did, in whatever order that was. Before anything repeats, ranges that have
 * moved evenly for three steps are taken to go on.
 *
 * A batch is often read in one burst just at the boundary, which may be an estimate. So where there
 * is one burst to a step, they are numbered in turn, and kept to the steps only on average.
 */

#include "analysis/files/order.h"
#include "util/array.h"
#include "util/hash.h"
#include "util/vote.h"
#include <math.h>

/* So many reads have to agree before a lag is believed, and so many steps to disagree to end it. */
#define AGREED_MIN 4
#define DOUBTS_MAX 3

/* A burst ends with this part of a usual step's longest silence, and this part of its reads. */
#define BURST_GAP 0.5
#define BURST_READS 0.6

/* In steps: how far the mean burst may lie outside its step. */
#define BURST_SLACK 0.1

/* Of running means. The place of bursts changes slowly, but one may be missed at any time. */
#define BURST_GAIN (1.0 / 8)
#define PLACE_BURSTS 128
#define SLIP_MIN 0.6

#define STRIDE_RANGES_MAX 8

struct entry {
	uint64_t offset;
	uint64_t index;
	uint32_t bytes;
	uint32_t file;
};

/* A part of the log, by serial number. */
struct stretch {
	uint64_t first;
	uint64_t end;
};

struct order {
	struct entry *entries; /* a ring */
	size_t capacity;
	uint64_t n_entries; /* ever added */
	struct map
		latest; /* a file and an offset -> the serial number of its latest entry, plus 1 */
	uint64_t index; /* of the next step */
	bool reading;   /* the latest step was */

	struct bursts {
		unsigned steps;
		double reads; /* of a step; this and the next three are running means */
		double silence_ns;
		double per_step;
		double place; /* of a burst's middle, from the start of the step that it is given to
		               */
		double slip;  /* from that, of late */
		uint64_t count;
		uint64_t index;
		uint64_t n_reads; /* this and the next three are of the latest burst */
		uint64_t read_ns;
		double first;
		double last;
		unsigned n; /* this and the next are of the latest step */
		uint64_t longest_silence_ns;
	} bursts;

	uint64_t lag;
	uint64_t agreed;
	unsigned doubts;

	struct event_file files[ORDER_RANGES_MAX];
	struct event_extent ranges[ORDER_RANGES_MAX];
};

struct order *order_new(void)
{
	struct order *order = malloc(sizeof(*order));

	if (order) {
		memset(order, 0, offsetof(struct order, files));
		order->latest = MAP_OF(uint64_t);
		order->bursts.per_step = 1;
	}
	return order;
}

void order_free(struct order *order)
{
	if (!order)
		return;
	free(order->entries);
	map_done(&order->latest);
	free(order);
}

static struct entry *entry_at(const struct order *order, uint64_t serial)
{
	return &order->entries[serial % ORDER_READS_MAX];
}

static uint64_t key_of(const struct entry *entry)
{
	return hash_pair(entry->file, entry->offset);
}

static uint64_t first_from(const struct order *order, uint64_t index)
{
	uint64_t low = less_by(order->n_entries, ORDER_READS_MAX), high = order->n_entries;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (entry_at(order, middle)->index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct stretch stretch_of(const struct order *order, uint64_t index, uint64_t count)
{
	return (struct stretch){ first_from(order, index), first_from(order, index + count) };
}

/* Returns the steps since the same was last read, or 0. */
static uint64_t append(struct order *order, struct entry entry)
{
	struct entry *last = order->n_entries > 0 ? entry_at(order, order->n_entries - 1) : NULL;
	uint64_t *latest, lag;

	entry.index = MAX(entry.index, last ? last->index : 0);
	if (last && last->index == entry.index && last->file == entry.file &&
	    entry.offset - last->offset <= last->bytes &&
	    entry.offset - last->offset + entry.bytes <= UINT32_MAX) {
		last->bytes = MAX(last->bytes, entry.offset - last->offset + entry.bytes);
		return 0;
	}

	if (order->n_entries >= ORDER_READS_MAX) {
		uint64_t key = key_of(entry_at(order, order->n_entries));

		latest = map_find(&order->latest, key);
		if (latest && *latest - 1 == order->n_entries - ORDER_READS_MAX)
			map_remove(&order->latest, key);
	} else if (ARRAY_RESERVE(order->entries, order->capacity, order->n_entries + 1) < 0) {
		return 0;
	}

	latest = map_ensure(&order->latest, key_of(&entry));
	lag = latest && *latest ? entry.index - entry_at(order, *latest - 1)->index : 0;
	*entry_at(order, order->n_entries++) = entry;
	if (latest)
		*latest = order->n_entries;
	return lag;
}

static void follow_bursts(struct bursts *bursts, const struct step *step, size_t n_reads)
{
	double step_ns = (double)(step->end_ns - step->start_ns) / (double)step->count;

	bursts->steps += bursts->steps < PLACE_BURSTS;
	bursts->reads += ((double)n_reads / (double)step->count - bursts->reads) / bursts->steps;
	bursts->per_step +=
		BURST_GAIN / 4 * ((double)bursts->n / (double)step->count - bursts->per_step);
	bursts->silence_ns += BURST_GAIN * (fmin((double)bursts->longest_silence_ns, step_ns) -
	                                    bursts->silence_ns);
	bursts->n = bursts->longest_silence_ns = 0;
}

static void end_burst(struct bursts *bursts)
{
	double off = CLAMP(
		(bursts->first + bursts->last) / 2 - (double)bursts->index - bursts->place, -1, 1);
	int slipped, strayed;

	bursts->count += bursts->count < PLACE_BURSTS;
	bursts->place += off / (double)bursts->count;
	bursts->slip += BURST_GAIN * (off - bursts->slip);
	slipped = (bursts->slip > SLIP_MIN) - (bursts->slip < -SLIP_MIN);
	strayed = (bursts->place > 1 + BURST_SLACK) - (bursts->place < -BURST_SLACK);
	bursts->slip -= slipped;
	bursts->place -= strayed;
	bursts->index += 1 + slipped + strayed;
}

static uint64_t step_of(struct bursts *bursts, const struct step *step, const struct read *read)
{
	double at = (double)step->index + (double)step->count *
	                                          (double)(read->time_ns - step->start_ns) /
	                                          (double)(step->end_ns - step->start_ns);
	uint64_t silence_ns = less_by(read->time_ns, bursts->read_ns);

	bursts->longest_silence_ns = MAX(bursts->longest_silence_ns, silence_ns);
	if ((double)silence_ns > BURST_GAP * bursts->silence_ns &&
	    (double)bursts->n_reads >= BURST_READS * bursts->reads) {
		end_burst(bursts);
		bursts->first = at;
		bursts->n_reads = 0;
		bursts->n++;
	}
	bursts->read_ns = read->time_ns;
	bursts->n_reads++;
	bursts->last = at;
	if (step->exact || fabs(bursts->per_step - 1) > 0.25) {
		bursts->index = (uint64_t)at;
		bursts->count = MIN(bursts->count, 1 / BURST_GAIN);
	} else if (fabs(at - (double)bursts->index - bursts->place) > 1.5) {
		bursts->index = (uint64_t)fmax(round(at - bursts->place), 0);
	}
	return bursts->index;
}

static size_t count_near(const uint64_t *lags, size_t n, uint64_t lag, uint64_t tolerance)
{
	size_t near = 0;

	FOREACH(other, lags, n)
		near += *other && *other + tolerance - lag <= 2 * tolerance;
	return near;
}

/* `lags` are those of the step's new entries. */
static void elect_lag(struct order *order, const uint64_t *lags, size_t n, uint64_t tolerance)
{
	size_t held = order->lag ? count_near(lags, n, order->lag, tolerance) : 0;
	struct vote vote = { 0 };

	FOREACH(lag, lags, n)
		if (*lag)
			vote_for(&vote, *lag);

	if (2 * held > n) {
		order->agreed += held;
		order->doubts = 0;
	} else if (order->agreed < AGREED_MIN || ++order->doubts >= DOUBTS_MAX) {
		held = count_near(lags, n, vote.value, tolerance);
		order->lag = 2 * held > n ? vote.value : 0;
		order->agreed = order->lag ? held : 0;
		order->doubts = 0;
	}
}

void order_step(struct order *order, const struct reads *reads, const struct step *step)
{
	const struct read *first = reads->waiting;
	CLEANUP(freep) uint64_t *lags = NULL;
	size_t n = 0, n_lags = 0;

	if (step->index < order->index) {
		order->n_entries = order->lag = order->agreed = 0;
		map_clear(&order->latest);
	}
	order->index = step->index + step->count;
	while (n < reads->n_waiting && first[n].time_ns < step->end_ns)
		n++;
	for (; n > 0 && first->time_ns < step->start_ns; n--)
		first++;
	follow_bursts(&order->bursts, step, n);
	lags = n > 0 ? malloc(n * sizeof(*lags)) : NULL;
	order->reading = lags;
	if (!lags)
		return;

	FOREACH(read, first, n) {
		uint64_t before = order->n_entries, index = step_of(&order->bursts, step, read);

		lags[n_lags] =
			append(order, (struct entry){ read->offset, index,
		                                      MIN(read->bytes, UINT32_MAX), read->file });
		n_lags += order->n_entries > before;
	}
	if (n_lags > 0)
		elect_lag(order, lags, n_lags, step->count - 1);
}

static size_t replay(const struct order *order, uint64_t index, uint64_t count,
                     struct entry ret[static ORDER_RANGES_MAX])
{
	uint64_t span = MIN(count, order->lag), ahead = less_by(index + span, order->index) ?: 1;
	uint64_t back = roundup(ahead, order->lag);
	struct stretch stretch = stretch_of(order, index - back, span);
	size_t n = back <= index ? MIN(stretch.end - stretch.first, ORDER_RANGES_MAX) : 0;

	for (size_t i = 0; i < n; i++)
		ret[i] = *entry_at(order, stretch.first + i);
	return n;
}

/* The latest step may have lost its last reads to the boundary, so those before it are used. */
static size_t extrapolate(const struct order *order, uint64_t index, uint64_t count,
                          struct entry ret[static ORDER_RANGES_MAX])
{
	uint64_t base = order->index - 2, n;
	struct stretch steps[3];

	if (order->index < 1 + ELEMENTSOF(steps))
		return 0;
	for (size_t age = 0; age < ELEMENTSOF(steps); age++)
		steps[age] = stretch_of(order, base - age, 1);
	n = steps[0].end - steps[0].first;
	if (n > STRIDE_RANGES_MAX || steps[1].end - steps[1].first != n ||
	    steps[2].end - steps[2].first != n)
		return 0;

	for (size_t i = 0; i < n; i++) {
		const struct entry *a = entry_at(order, steps[2].first + i),
				   *b = entry_at(order, steps[1].first + i),
				   *c = entry_at(order, steps[0].first + i);
		double stride = ((double)c->offset - (double)a->offset) / 2;
		double from = (double)c->offset + stride * (double)(index - base);
		double reach = stride * (double)(count - 1);

		if (a->file != c->file || b->file != c->file || from + fmin(reach, 0) < 0 ||
		    fabs((double)b->offset - (double)a->offset - stride) > c->bytes / 4.0 ||
		    (count > 1 && fabs(stride) > 2.0 * c->bytes))
			return 0;
		ret[i] =
			(struct entry){ .offset = (uint64_t)(from + fmin(reach, 0)),
			                .bytes = (uint32_t)fmin(c->bytes + fabs(reach), UINT32_MAX),
			                .file = c->file };
	}
	return n;
}

void order_predict(struct order *order, const struct reads *reads,
                   struct event_prediction *prediction)
{
	struct entry entries[ORDER_RANGES_MAX];
	size_t n = (order_lag(order) ? replay : extrapolate)(
		order, prediction->index, MAX(prediction->valid_for, 1), entries);
	struct event_extent *next = order->ranges;
	size_t text_size = 0;

	prediction->files = order->files;
	prediction->n_files = 0;
	for (size_t i = 0; i < n; i++) {
		uint32_t number = entries[i].file;
		const struct known_file *known = &reads->files[number];
		struct event_file file = { known->path, next, 0 };

		text_size += entries[i].bytes > 0 ? strlen(known->path) : 0;
		if (entries[i].bytes == 0 || text_size > ORDER_PATHS_SIZE)
			continue;
		FOREACH(entry, entries + i, n - i) {
			uint64_t bytes = MIN(entry->bytes, less_by(known->size, entry->offset));

			if (entry->file != number)
				continue;
			if (bytes > 0)
				next[file.n_ranges++] =
					(struct event_extent){ entry->offset, bytes };
			entry->bytes = 0;
		}
		next += file.n_ranges;
		if (file.n_ranges > 0)
			order->files[prediction->n_files++] = file;
	}
}

uint64_t order_lag(const struct order *order)
{
	return order->agreed >= AGREED_MIN ? order->lag : 0;
}

/* A step that reads what cannot be foreseen yet may be the last of the first epoch. */
bool order_moves(const struct order *order)
{
	return order_lag(order) ? order->lag > 1 : order->reading;
}
