/* SPDX-License-Identifier: MIT */

/* Stores the log on its input in the file that is its output, as if the events came in their time.
 */

#include "log/reader.h"
#include "log/thinner.h"
#include "log/writer.h"
#include "util/clock.h"
#include <unistd.h>

int main(void)
{
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = STDIN_FILENO };
	CLEANUP(log_writer_done) struct log_writer writer;
	CLEANUP(thinner_done) struct thinner thinner = { .sink = { log_writer_take, &writer } };
	uint64_t flush_ns = 0;
	struct event event;
	int r;

	log_writer_init(&writer, STDOUT_FILENO);
	do {
		r = log_reader_next(&reader, &event, NULL);
		if (r <= 0 || event.time_ns >= flush_ns) {
			thinner_flush(&thinner);
			log_writer_flush(&writer);
		}
		if (r > 0 && event.time_ns >= flush_ns)
			flush_ns = event.time_ns + LOG_FLUSH_MS * NS_PER_MS;
		if (r > 0)
			thinner_add(&thinner, &event);
	} while (r > 0);
	return r < 0 || writer.failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
