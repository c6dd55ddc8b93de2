/* SPDX-License-Identifier: MIT */

/* Any bytes as an event log, through the reader, the model and every analysis. */

#include "event/write.h"
#include "fuzz.h"
#include "insight/compare.h"
#include "insight/study.h"
#include "log/reader.h"
#include "util/fd.h"
#include <errno.h>
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

/* What was read can be written, and that is JSON to a parser of another make. */
static void check_event(const struct event *event)
{
	CLEANUP(buffer_done) struct buffer line = { 0 };
	json_t *json;

	REQUIRE(event_write(event, &line) == 0);
	json = json_loadb(line.data, line.size, 0, NULL);
	REQUIRE(json);
	json_decref(json);
}

static void check_study(const struct run *run, const struct study *study)
{
	CLEANUP(comparison_done) struct comparison same = { 0 };
	struct comparison_side side = { .run = run,
		                        .process = study->process,
		                        .loop = study->loop };
	const struct pace *pace = &study->slow.baseline.pace;

	if (!study->loop)
		return;

	REQUIRE(pace->median_ns > 0 && pace->median_ns <= pace->max_ns);
	REQUIRE(study->slow.n_routine <= study->slow.n_slow && study->slow.n_slow <= pace->n_steps);
	if (comparison_init(&same, side, side, NULL) == 0)
		REQUIRE(same.step_ns.low <= 0 && same.step_ns.high >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = memfd_create("log", MFD_CLOEXEC);
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };
	CLEANUP(run_done) struct run run = { .max_steps = size % 2 ? 8 : 0 };
	CLEANUP(studies_done) struct studies studies = { 0 };
	struct event event;
	int r;

	REQUIRE(fd_write_all(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	while ((r = log_reader_next(&reader, &event, NULL)) > 0 || r == -EBADMSG) {
		if (r < 0)
			continue;
		check_event(&event);
		REQUIRE(run_add(&run, &event) == 0);
	}

	REQUIRE(run_settle(&run) == 0 && studies_init(&studies, &run) == 0);
	FOREACH(study, studies.items, studies.n)
		check_study(&run, study);
	return 0;
}
