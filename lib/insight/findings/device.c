/* SPDX-License-Identifier: MIT */

/* A host and its device that wait for each other. */

#include "insight/findings/rules.h"
#include "util/clock.h"

/* It is starved if it is busy for less than this, while the host works for more than that. */
#define BUSY_MAX 0.6
#define HOST_SHARE_MIN 0.3

/* A wait empties the device's queue, which costs some tens of microseconds to fill again. */
#define WAITS_MIN 16
#define IDLE_MIN 0.1
#define WAIT_MAX_NS (500.0 * NS_PER_US)

static bool has_small_waits(const struct study *study)
{
	const struct event_device *device = study_device(study);
	const struct blend *mean = mean_step(study);

	return device && device->waits >= WAITS_MIN && !(device->busy > 1 - IDLE_MIN) &&
	       mean->usage[USAGE_DEVICE_NS] >= SHARE_MIN * mean->ns &&
	       mean->usage[USAGE_DEVICE_NS] <= WAIT_MAX_NS * device->waits;
}

bool find_device_sync(const struct study *study, struct finding *finding)
{
	const struct event_device *device = study_device(study);
	const struct blend *mean = mean_step(study);

	if (!has_small_waits(study))
		return false;

	where_of_frames(device->where, device->n_where, &finding->where);
	finding->share = fmin(mean->usage[USAGE_DEVICE_NS] / mean->ns, 1);
	SET(finding->title, "It waits for the device again and again");
	SET(finding->evidence,
	    "A mean step of %s waits about %.0f times, for %s each, mostly in %.80s.",
	    format_duration(mean->ns).text, device->waits,
	    format_duration(mean->usage[USAGE_DEVICE_NS] / device->waits).text,
	    culprit_of(&finding->where));
	SET(finding->setting, "one wait in a step");
	finding->advice =
		"Queue all of a step's work first. Keep results on the device and fetch them together: "
		"each .item(), print or blocking copy waits for all before it.";
	return true;
}

bool find_device_starved(const struct study *study, struct finding *finding)
{
	const struct event_device *device = study_device(study);
	const struct event_calls *calls = calls_of(study);
	const struct blend *mean = mean_step(study);
	double host = blend_split(mean).work, weights[RUN_CALLS_MAX];
	const struct event_call *culprit;

	if (!device || !(device->busy <= BUSY_MAX && host >= HOST_SHARE_MIN) ||
	    has_small_waits(study))
		return false;

	for (size_t i = 0; calls && i < calls->n_calls; i++)
		weights[i] = (double)less_by(calls->calls[i].cpu_ns, calls->calls[i].device_ns);
	culprit = calls_blame(calls, weights, NULL);
	if (culprit)
		where_of_call(calls, culprit, &finding->where);

	finding->share = fmin(host, 1 - device->busy);
	finding->measured = device->source != DEVICE_SOURCE_CPU;
	SET(finding->title, "The device idles while the host works");
	SET(finding->evidence,
	    "The device is busy for %s of the time. The host works for %s of a step of %s, mostly in %.80s.",
	    format_percent(device->busy).text, format_percent(host).text,
	    format_duration(mean->ns).text, culprit_of(&finding->where));
	SET(finding->setting, "queue the device's work before that, and wait after it");
	finding->advice =
		"Or move that work to the device, to loader processes, or out of the loop.";
	return true;
}
