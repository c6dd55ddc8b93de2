/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Turns perf_event records into struct record, from live rings and recordings alike. It trusts no
 * byte of them.
 *
 * A record's layout follows from the attributes of its event. A decoder with one event needs no
 * ids. With several, each must carry its id at the same place, which PERF_SAMPLE_IDENTIFIER with
 * sample_id_all ensures. Ids are unique on a machine, so one decoder can serve many rings.
 */

#include "model/perf.h"

enum perf_kind {
	PERF_KIND_OTHER,     /* of no use to phased */
	PERF_KIND_RECORD,    /* `record` is ready for the pipeline */
	PERF_KIND_NAME,      /* a process got a name, not by exec; `record` is an existing EXEC */
	PERF_KIND_SWITCH_IN, /* of these three, `record` has the time, pid and tid */
	PERF_KIND_SWITCH_BLOCK, /* the thread left its core to wait */
	PERF_KIND_SWITCH_PREEMPT,
};

struct perf_decoded {
	enum perf_kind kind;
	struct record record; /* borrows from the bytes, and from the decoder until its next call */

	/* A sample's ip and data address as recorded, perhaps the kernel's. Only for listing. */
	uint64_t raw_ip;
	uint64_t raw_address;
};

struct perf_decoder;

int perf_decoder_new(enum perf_arch arch, struct perf_decoder **ret);
void perf_decoder_free(struct perf_decoder *decoder);
DEFINE_CLEANUP(struct perf_decoder *, perf_decoder_free);

/*
 * Describes an event, once for all threads that open it. Returns its number, or -EPROTO where its
 * records could not be told from the first event's. `meaning` may be NULL.
 */
int perf_decoder_add(struct perf_decoder *decoder, const struct perf_event_attr *attr,
                     const struct perf_meaning *meaning);

/*
 * Says which event an id (PERF_EVENT_IOC_ID) belongs to. With a `marker` other than 0, its samples
 * become RECORD_MARK. Records with an id that is not bound are PERF_KIND_OTHER.
 */
int perf_decoder_bind(struct perf_decoder *decoder, uint64_t id, int event, uint64_t marker);
void perf_decoder_unbind(struct perf_decoder *decoder, uint64_t id);

/* `bytes` holds one whole record, header first. Returns 0, or -EBADMSG if it is malformed. */
int perf_decode(struct perf_decoder *decoder, const void *bytes, struct perf_decoded *ret);

/* A record's time, or 0 where it has none. Cheap, for sorting records before they are decoded. */
uint64_t perf_record_time(const struct perf_decoder *decoder, const void *bytes);
