/* SPDX-License-Identifier: MIT */
/*
 * The ring is a page with the consumer's position, a page with the producer's, and then the data,
 * mapped twice so that no record wraps. See the kernel's Documentation/bpf/ringbuf.rst.
 */

#include "source/live/feed.h"
#include "source/live/endings.h"
#include "util/fd.h"
#include <errno.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__ /* no other machine has the programs */
_Static_assert(WIRE_REGISTERS == RECORD_REGISTERS, "a record borrows the registers in the ring");
#endif

static size_t producer_size(void)
{
	return getpagesize() + 2 * (size_t)WIRE_RING_SIZE;
}

static void *map_shared(int fd, size_t size, int protection, off_t offset)
{
	void *address = mmap(NULL, size, protection, MAP_SHARED, fd, offset);

	return address == MAP_FAILED ? NULL : address;
}

int feed_init(struct feed *feed, struct intake *intake, struct handle_reply *reply,
              struct record_sink sink)
{
	size_t page_size = getpagesize();

	if (reply->n_fds != 2)
		return -EPROTO;
	feed->sink = sink;
	feed->clock_offset_ns = intake->sources.clock_offset_ns;
	feed->ring_fd = TAKE_FD(reply->fds[0]);
	feed->shared = map_shared(reply->fds[1], sizeof(*feed->shared), PROT_READ | PROT_WRITE, 0);
	feed->consumer = map_shared(feed->ring_fd, page_size, PROT_READ | PROT_WRITE, 0);
	feed->producer = map_shared(feed->ring_fd, producer_size(), PROT_READ, (off_t)page_size);
	if (!feed->shared || !feed->consumer || !feed->producer)
		return -errno;

	/* By edge: the programs wake us when the ring fills up, not whenever it holds something. */
	return intake_poll(intake, feed->ring_fd, EPOLLIN | EPOLLET, WAKE_DRAIN, 0);
}

void feed_done(struct feed *feed)
{
	if (feed->shared)
		munmap(feed->shared, sizeof(*feed->shared));
	if (feed->consumer)
		munmap(feed->consumer, getpagesize());
	if (feed->producer)
		munmap((void *)feed->producer, producer_size());
	closep(&feed->ring_fd);
	*feed = (struct feed){ .ring_fd = -1 };
}

static void forget_guide(struct feed *feed, pid_t pid)
{
	for (unsigned probe = 0; probe < WIRE_GUIDE_PROBES; probe++)
		if (feed->shared->guided[wire_guide_place(pid, probe)] == pid)
			feed->shared->guided[wire_guide_place(pid, probe)] = 0;
}

/* Where all its places are taken, it takes the last: the end of that process may have been lost. */
void feed_guide(struct feed *feed, pid_t pid, const struct chain_guide *guide)
{
	struct wire_shared *shared = feed->shared;
	unsigned place = 0;

	forget_guide(feed, pid);
	for (unsigned probe = 0; probe < WIRE_GUIDE_PROBES; probe++) {
		place = wire_guide_place(pid, probe);
		if (shared->guided[place] == 0)
			break;
	}
	__atomic_store_n(&shared->guided[place], 0, __ATOMIC_SEQ_CST);
	shared->guides[place] = *guide;
	__atomic_store_n(&shared->guided[place], pid, __ATOMIC_RELEASE);
}

static struct record record_of(const struct wire_header *header, enum record_type type)
{
	return (struct record){
		.type = type,
		.time_ns = header->time_ns,
		.pid = header->pid,
		.tid = header->tid,
	};
}

static void give_totals(const struct wire_header *header, bool has_thread,
                        const struct record_sink *sink)
{
	struct record record = record_of(header, RECORD_USAGE);

	record.usage = (struct record_usage){
		.has_thread = has_thread,
		.user_ns = header->user_ns,
		.system_ns = header->system_ns,
		.runqueue_ns = header->runqueue_ns,
		.has_process = true,
		.cpu_ns = header->process.cpu_ns,
		.minor_faults = header->process.minor_faults,
		.major_faults = header->process.major_faults,
		.read_bytes = header->process.read_bytes,
		.write_bytes = header->process.write_bytes,
	};
	sink->take(sink->context, &record);
}

static void give_sample(const struct wire_sample *wire, const struct record_sink *sink)
{
	struct record record = record_of(&wire->header, RECORD_SAMPLE);
	size_t chain_size = wire->has_chain ? WIRE_CHAIN_SIZE(CHAIN_LINKS_MAX) : 0;

	record.sample = (struct record_sample){
		.ip = wire->ip,
		.period_ns = wire->cpu_ns,
		.kernel = wire->kernel,
		.asleep = wire->asleep,
		.not_copying = !wire->copying,
		.is_32_bit = wire->is_32_bit,
		.registers = wire->has_registers ? (const uint64_t *)wire->registers : NULL,
		.stack = wire->stack_size > 0 ? wire->copies + chain_size : NULL,
		.stack_size = wire->stack_size,
		.chain = wire->has_chain ? (const struct chain *)wire->copies : NULL,
	};
	give_totals(&wire->header, true, sink);
	sink->take(sink->context, &record);
}

static void give_wait(const struct wire_wait *wire, const struct record_sink *sink)
{
	struct record record = record_of(&wire->header, RECORD_WAIT);

	record.wait = (struct record_wait){ wire->blocked_ns, wire->runqueue_ns, wire->sp };
	sink->take(sink->context, &record);
	give_totals(&wire->header, true, sink);
}

static void give_task(const struct wire_task *wire, enum record_type type,
                      const struct record_sink *sink)
{
	struct record record = record_of(&wire->header, type);

	record.task = (struct record_task){ .ppid = wire->ppid, .name = wire->name };
	if (type == RECORD_EXIT) {
		record.task.has_ending = wire->wait_status >= 0;
		record.task.ending = ending_of(wire->wait_status, wire->oom_victim);
		give_totals(&wire->header, !wire->by_other, sink);
	}
	sink->take(sink->context, &record);
	if (type != RECORD_EXIT)
		give_totals(&wire->header, true, sink);
}

static void give_read(const struct wire_read *wire, const struct record_sink *sink)
{
	struct record record = record_of(&wire->header, RECORD_READ);
	char path[WIRE_PATH_SIZE], *start = path + wire->path_size;

	*start = '\0';
	for (const char *name = wire->path; start > path; name += strlen(name) + 1) {
		start -= strlen(name) + 1;
		*start = '/';
		memcpy(start + 1, name, strlen(name)); /* NOLINT(*-not-null-terminated-result) */
	}
	record.read = (struct record_read){ wire->file,  wire->file_size,     wire->offset,
		                            wire->bytes, wire->earlier_bytes, *path ? path : NULL };
	sink->take(sink->context, &record);
}

static void give(struct feed *feed, const void *wire, const struct record_sink *sink)
{
	const struct wire_header *header = wire;

	switch (header->type) {
	case WIRE_SAMPLE:
		feed->off_rate |= ((const struct wire_sample *)wire)->off_rate;
		give_sample(wire, sink);
		break;
	case WIRE_WAIT:
		give_wait(wire, sink);
		break;
	case WIRE_READ:
		give_read(wire, sink);
		break;
	case WIRE_FORK:
		give_task(wire, RECORD_FORK, sink);
		break;
	case WIRE_EXEC:
		forget_guide(feed, header->pid);
		give_task(wire, RECORD_EXEC, sink);
		break;
	case WIRE_EXIT:
		if (header->pid == header->tid)
			forget_guide(feed, header->pid);
		give_task(wire, RECORD_EXIT, sink);
		break;
	default:
		break;
	}
}

/* Dated to the first loss, so that nothing is concluded about the time after it unwarned. */
static void give_gap(struct feed *feed, const struct record_sink *sink)
{
	uint64_t dropped = __atomic_load_n(&feed->shared->dropped, __ATOMIC_ACQUIRE);
	struct record record = { .type = RECORD_GAP, .gap = { GAP_LOST, dropped - feed->dropped } };

	if (record.gap.count == 0)
		return;
	record.time_ns = __atomic_exchange_n(&feed->shared->dropped_ns, 0, __ATOMIC_RELAXED);
	feed->dropped = dropped;
	sink->take(sink->context, &record);
}

static void give_in_our_time(void *context, const struct record *record)
{
	const struct feed *feed = context;
	struct record ours = *record;

	ours.time_ns += feed->clock_offset_ns;
	feed->sink.take(feed->sink.context, &ours);
}

void feed_collect(struct feed *feed)
{
	const struct record_sink *sink = &(struct record_sink){ give_in_our_time, feed };
	const uint8_t *data = (const uint8_t *)feed->producer + getpagesize();
	unsigned long end = __atomic_load_n(feed->producer, __ATOMIC_ACQUIRE);
	unsigned long position = *feed->consumer;

	while (position != end) {
		const uint8_t *entry = data + (position & (WIRE_RING_SIZE - 1));
		uint32_t size = __atomic_load_n((const uint32_t *)entry, __ATOMIC_ACQUIRE);

		if (size & BPF_RINGBUF_BUSY_BIT)
			break;
		give(feed, entry + BPF_RINGBUF_HDR_SZ, sink); /* the programs discard nothing */
		position += roundup(size + BPF_RINGBUF_HDR_SZ, sizeof(uint64_t));
		__atomic_store_n(feed->consumer, position, __ATOMIC_RELEASE);
	}
	give_gap(feed, sink);
}
