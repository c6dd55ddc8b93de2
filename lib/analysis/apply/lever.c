/* SPDX-License-Identifier: MIT */
#include "analysis/apply/lever.h"
#include <errno.h>
#include <math.h>

/* More than a prediction's worth waiting means that the advice would come too late. */
#define PENDING_MAX 64

static void emit(const struct lever *lever, struct event_action action, struct speedup speedup)
{
	struct event event = { .type = EVENT_ACTION, .action = action };

	event.action.action = lever->kind;
	event.action.speedup = speedup.ratio;
	event.action.speedup_low = speedup.low;
	event.action.speedup_high = speedup.high;
	event_emit(lever->sink, &event);
}

static const char *why_unavailable(const struct lever *lever, int error)
{
	if (!lever->control)
		return "a recording cannot be acted on";
	if (error == -EPERM || error == -EACCES)
		return "advising another process needs CAP_SYS_NICE: attach through phased, or run as root";
	if (error == -EOPNOTSUPP || error == -ENOSYS)
		return lever->kind == ACTION_KIND_HUGEPAGES
		               ? "MADV_COLLAPSE is missing: it needs Linux 6.1 with transparent huge pages"
		               : "process_madvise() is missing or filtered: it needs Linux 5.10";
	if (error == -ENODEV)
		return "this machine has neither swap nor a NUMA node without CPUs";
	if (error == -EXDEV)
		return "the job's cgroup cannot be joined, so the pages would not count against its limit";
	if (error == -EUSERS)
		return "too many processes of this job or user are advised already";
	return NULL;
}

static const char *why_skipped(const struct lever *lever, int error)
{
	switch (-error) {
	case EFAULT:
		return "the region was unmapped or remapped";
	case ENODATA:
		return lever->kind == ACTION_KIND_PREFETCH ? "none of it is swapped out"
		                                           : "it is not resident";
	case ENOENT:
		return "the file is gone, or its user may not open it";
	case EAGAIN:
		return "earlier advice is still being given";
	case EDQUOT:
		return "over the cap on bytes for this job or user";
	case EBUSY:
		return "the machine or the job is short of memory";
	case ESRCH:
	case EPIPE:
		return "the process has ended";
	case EINVAL:
		return "the mapping does not allow it";
	case ENOMEM:
		return lever->kind == ACTION_KIND_HUGEPAGES ? "no huge page is free"
		                                            : "the node is full";
	default:
		return "the kernel declined";
	}
}

void lever_result(struct lever *lever, const struct advice_result *result)
{
	const struct advice_request *request = &result->request;
	struct event_action action = {
		.state = result->bytes > 0 ? ACTION_STATE_APPLIED : ACTION_STATE_SKIPPED,
		.region = request->region,
		.start = request->start,
		.end = request->start ? request->end : 0,
		.undo = request->undo,
		.bytes = result->bytes,
		.reason = result->error < 0 ? why_skipped(lever, result->error) : NULL,
	};
	const char *unavailable = why_unavailable(lever, result->error);

	lever->pending -= lever->pending > 0;
	lever->bytes =
		request->undo ? less_by(lever->bytes, result->bytes) : lever->bytes + result->bytes;
	if (!lever->usable)
		return;

	if (unavailable) {
		action = (struct event_action){ .state = ACTION_STATE_UNAVAILABLE,
			                        .reason = unavailable };
		lever->usable = false;
	}
	if (unavailable || request->start < request->end)
		emit(lever, action, (struct speedup){ NAN, NAN, NAN });
}

bool lever_send(struct lever *lever, struct advice_request request, const struct fetch *fetch)
{
	struct advice_result result = { .request = request };

	if (!lever->usable || lever->pending >= PENDING_MAX)
		return false;

	result.request.pid = lever->pid;
	result.request.action = lever->kind;
	lever->pending++;
	result.error = lever->control
	                       ? lever->control->advise(lever->control, &result.request, fetch)
	                       : -EOPNOTSUPP;
	if (result.error < 0)
		lever_result(lever, &result);
	return result.error >= 0;
}

bool lever_pull(struct lever *lever, uint64_t region, uint64_t start, uint64_t end)
{
	return lever_send(lever,
	                  (struct advice_request){ .region = region, .start = start, .end = end },
	                  NULL);
}

bool lever_is_ready(struct lever *lever)
{
	if (!lever->probed)
		lever_pull(lever, 0, 0, 0);
	lever->probed = true;
	return lever->usable;
}

void lever_report(const struct lever *lever, struct speedup speedup, bool keep)
{
	struct event_action action = { .state = ACTION_STATE_MEASURED, .bytes = lever->bytes };

	emit(lever, action, speedup);
	if (keep)
		return;

	action.state = ACTION_STATE_STOPPED;
	action.reason = speedup.high < 1 ? "steps were slower with it" : "no measurable gain";
	emit(lever, action, speedup);
}
