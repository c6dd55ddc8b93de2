/* SPDX-License-Identifier: MIT */
/*
 * A sample starts with its id, thread and time. With sample_id_all every other record ends with
 * the same fields, in another order: its trailer.
 */

#include "source/perf/decoder.h"
#include "source/perf/sample.h"
#include "util/array.h"
#include <errno.h>

#define TRAILER_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER_AFTER_TIME (PERF_SAMPLE_ID | TRAILER_AFTER_ID | PERF_SAMPLE_IDENTIFIER)
#define TRAILER (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | TRAILER_AFTER_TIME)
#define SAMPLE_BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define SAMPLE_BEFORE_ID (SAMPLE_BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)

#define BUILD_ID_MAX 20

struct binding {
	int event;
	uint64_t marker;
};

/* In words: from the start of a sample, and from the end of a trailer. Negative for no id. */
struct id_place {
	int sample;
	int trailer;
};

struct perf_decoder {
	struct perf_layout *layouts;
	size_t n_layouts;
	size_t layouts_capacity;
	struct id_place id_place;
	struct map bindings;
	struct sample_reader samples;
};

int perf_decoder_new(enum perf_arch arch, struct perf_decoder **ret)
{
	struct perf_decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder)
		return -ENOMEM;
	decoder->bindings = MAP_OF(struct binding);
	sample_reader_init(&decoder->samples, arch);
	*ret = decoder;
	return 0;
}

void perf_decoder_free(struct perf_decoder *decoder)
{
	if (!decoder)
		return;
	sample_reader_done(&decoder->samples);
	map_done(&decoder->bindings);
	free(decoder->layouts);
	free(decoder);
}

static int words(const struct perf_event_attr *attr, uint64_t fields)
{
	int count = 0;

	for (fields &= attr->sample_type; fields; fields &= fields - 1)
		count++;
	return count;
}

static struct id_place id_place_of(const struct perf_event_attr *attr)
{
	struct id_place place = { -1, -1 };

	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		place = (struct id_place){ 0, 1 };
	else if (attr->sample_type & PERF_SAMPLE_ID)
		place = (struct id_place){ words(attr, SAMPLE_BEFORE_ID),
			                   words(attr, TRAILER_AFTER_ID) + 1 };
	if (!attr->sample_id_all)
		place.trailer = -1;
	return place;
}

int perf_decoder_add(struct perf_decoder *decoder, const struct perf_event_attr *attr,
                     const struct perf_meaning *meaning)
{
	struct id_place place = id_place_of(attr);
	int r;

	if (decoder->n_layouts == 0)
		decoder->id_place = place;
	if (place.sample != decoder->id_place.sample || place.trailer != decoder->id_place.trailer)
		return -EPROTO;
	if (decoder->n_layouts > 0 && place.sample < 0 &&
	    attr->sample_type != decoder->layouts[0].attr.sample_type)
		return -EPROTO;

	r = ARRAY_RESERVE(decoder->layouts, decoder->layouts_capacity, decoder->n_layouts + 1);
	if (r < 0)
		return r;
	decoder->layouts[decoder->n_layouts] = (struct perf_layout){
		.attr = *attr,
		.meaning = meaning ? *meaning : (struct perf_meaning){ 0 },
		.registers = register_places_of(decoder->samples.arch, attr->sample_regs_user),
	};
	return (int)decoder->n_layouts++;
}

int perf_decoder_bind(struct perf_decoder *decoder, uint64_t id, int event, uint64_t marker)
{
	struct binding *binding = map_ensure(&decoder->bindings, id);

	if (!binding)
		return -ENOMEM;
	*binding = (struct binding){ event, marker };
	return 0;
}

void perf_decoder_unbind(struct perf_decoder *decoder, uint64_t id)
{
	map_remove(&decoder->bindings, id);
	map_remove(&decoder->samples.totals, id);
}

static struct cursor record_open(const void *bytes, struct perf_event_header *ret_header)
{
	memcpy(ret_header, bytes, sizeof(*ret_header));
	return (struct cursor){
		.data = (const uint8_t *)bytes + sizeof(*ret_header),
		.left = less_by(ret_header->size, sizeof(*ret_header)),
	};
}

static uint64_t word_from_start(struct cursor body, int index)
{
	cursor_take(&body, index, sizeof(uint64_t));
	return cursor_u64(&body);
}

static uint64_t word_from_end(struct cursor body, int index)
{
	cursor_take(&body, body.left - index * sizeof(uint64_t), 1);
	return cursor_u64(&body);
}

/* perf gives the records that it makes up itself the id 0, and the first event's layout. */
static const struct binding *binding_of(const struct perf_decoder *decoder, uint32_t type,
                                        struct cursor body)
{
	static const struct binding first = { 0 };
	const struct binding *binding;
	uint64_t id = 0;

	if (type == PERF_RECORD_SAMPLE && decoder->id_place.sample >= 0)
		id = word_from_start(body, decoder->id_place.sample);
	else if (type != PERF_RECORD_SAMPLE && decoder->id_place.trailer >= 0)
		id = word_from_end(body, decoder->id_place.trailer);

	if (id == 0)
		return decoder->n_layouts > 0 ? &first : NULL;
	binding = map_find(&decoder->bindings, id);
	return !binding && decoder->n_layouts == 1 ? &first : binding;
}

uint64_t perf_record_time(const struct perf_decoder *decoder, const void *bytes)
{
	struct perf_event_header header;
	struct cursor body = record_open(bytes, &header);
	const struct binding *binding = binding_of(decoder, header.type, body);
	const struct perf_event_attr *attr;

	if (!binding)
		return 0;
	attr = &decoder->layouts[binding->event].attr;
	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	if (header.type == PERF_RECORD_SAMPLE)
		return word_from_start(body, words(attr, SAMPLE_BEFORE_TIME));
	return attr->sample_id_all ? word_from_end(body, words(attr, TRAILER_AFTER_TIME) + 1) : 0;
}

static void read_thread(struct cursor *body, struct record *record)
{
	record->pid = (pid_t)cursor_u32(body);
	record->tid = (pid_t)cursor_u32(body);
}

/* Takes the trailer off the end of `body`. */
static void read_trailer(const struct perf_event_attr *attr, struct cursor *body,
                         struct record *record)
{
	struct cursor trailer = *body;

	body->left -= words(attr, TRAILER) * sizeof(uint64_t);
	if (!cursor_take(&trailer, body->left, 1)) {
		*body = trailer;
		return;
	}
	if (attr->sample_type & PERF_SAMPLE_TID)
		read_thread(&trailer, record);
	if (attr->sample_type & PERF_SAMPLE_TIME)
		record->time_ns = cursor_u64(&trailer);
}

static enum perf_kind read_mmap(enum perf_arch arch, const struct perf_event_header *header,
                                struct cursor *body, struct record *record)
{
	struct record_mmap *mapping = &record->mmap;

	record->type = RECORD_MMAP;
	read_thread(body, record);
	mapping->start = cursor_u64(body);
	mapping->end = mapping->start + cursor_u64(body);
	mapping->offset = cursor_u64(body);
	mapping->executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (header->type == PERF_RECORD_MMAP2) {
		/* Either the device and inode, or a size, padding and a build id. */
		const uint8_t *identity = cursor_take(body, 4 + BUILD_ID_MAX, 1);

		if (identity && header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
			mapping->build_id = identity + 4;
			mapping->build_id_size = MIN(identity[0], BUILD_ID_MAX);
		}
		cursor_u64(body);
	}
	mapping->path = cursor_text(body, body->left);

	if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
	    mapping->end <= mapping->start || perf_address_is_kernel(arch, mapping->end - 1))
		return PERF_KIND_OTHER;
	return PERF_KIND_RECORD;
}

static enum perf_kind read_comm(uint16_t misc, struct cursor *body, struct record *record)
{
	record->type = RECORD_EXEC;
	read_thread(body, record);
	record->task.name = cursor_text(body, body->left);
	if (misc & PERF_RECORD_MISC_COMM_EXEC)
		return PERF_KIND_RECORD;
	record->task.existing = true;
	return record->pid == record->tid ? PERF_KIND_NAME : PERF_KIND_OTHER;
}

static enum perf_kind read_task(enum record_type type, struct cursor *body, struct record *record)
{
	record->type = type;
	record->pid = (pid_t)cursor_u32(body);
	record->task.ppid = (pid_t)cursor_u32(body);
	record->tid = (pid_t)cursor_u32(body);
	cursor_u32(body);
	record->time_ns = cursor_u64(body);
	return PERF_KIND_RECORD;
}

static enum perf_kind set_gap(enum gap_reason reason, uint64_t count, struct record *record)
{
	record->type = RECORD_GAP;
	record->gap = (struct event_gap){ reason, count };
	return PERF_KIND_RECORD;
}

static enum perf_kind read_sideband(enum perf_arch arch, const struct perf_event_header *header,
                                    struct cursor *body, struct record *record)
{
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return read_mmap(arch, header, body, record);
	case PERF_RECORD_COMM:
		return read_comm(header->misc, body, record);
	case PERF_RECORD_FORK:
		return read_task(RECORD_FORK, body, record);
	case PERF_RECORD_EXIT:
		return read_task(RECORD_EXIT, body, record);
	case PERF_RECORD_LOST:
		cursor_u64(body);
		return set_gap(GAP_LOST, cursor_u64(body), record);
	case PERF_RECORD_LOST_SAMPLES:
		return set_gap(GAP_LOST, cursor_u64(body), record);
	case PERF_RECORD_THROTTLE:
		record->time_ns = cursor_u64(body);
		return set_gap(GAP_THROTTLED, 1, record);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (!(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
			return PERF_KIND_SWITCH_IN;
		if (header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
			return PERF_KIND_SWITCH_PREEMPT;
		return PERF_KIND_SWITCH_BLOCK;
	default:
		return PERF_KIND_OTHER;
	}
}

int perf_decode(struct perf_decoder *decoder, const void *bytes, struct perf_decoded *ret)
{
	struct perf_event_header header;
	struct cursor body = record_open(bytes, &header);
	const struct binding *binding = binding_of(decoder, header.type, body);
	const struct perf_layout *layout;

	memset(ret, 0, sizeof(*ret));
	if (!binding)
		return 0;
	layout = &decoder->layouts[binding->event];

	if (header.type == PERF_RECORD_SAMPLE) {
		sample_read(&decoder->samples, layout, header.misc, &body, ret);
		ret->kind = PERF_KIND_RECORD;
		if (binding->marker) {
			struct record_sample hit = ret->record.sample;

			ret->record.type = RECORD_MARK;
			ret->record.mark = (struct record_mark){
				.marker = binding->marker,
				.sp = hit.registers ? hit.registers[RECORD_REGISTER_SP] : 0,
				.ip = hit.ip,
				.registers = hit.registers,
				.stack = hit.stack,
				.stack_size = hit.stack_size,
			};
		}
	} else {
		if (layout->attr.sample_id_all)
			read_trailer(&layout->attr, &body, &ret->record);
		ret->kind = read_sideband(decoder->samples.arch, &header, &body, &ret->record);
	}
	return body.overrun ? -EBADMSG : 0;
}
