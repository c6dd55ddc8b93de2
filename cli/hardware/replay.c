/* SPDX-License-Identifier: MIT */
#include "hardware/replay.h"
#include "cli.h"
#include "event/write.h"
#include "insight/sentry.h"
#include "session/pipeline.h"
#include "source/perf/thinning.h"
#include "tape/playback.h"
#include "util/clock.h"
#include "util/format.h"
#include "view/brief.h"
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

/* A small recording is done before the first line; a log file gets few of them. */
#define PROGRESS_TERMINAL_NS (500 * NS_PER_MS)
#define PROGRESS_FILE_NS (5 * NS_PER_S)

/* What the default budget buys a live job. A recording is never thinned to less. */
#define THINNED_RATE_MIN_HZ 500.0

struct progress_bar {
	uint64_t size; /* 0 for a pipe */
	uint64_t offset;
	uint64_t shown_ns;
	bool terminal;
	bool on_screen;
};

struct player {
	const struct replay *replay;
	struct progress_bar progress;
	struct sentry sentry;
	struct brief brief;
	struct buffer line;
	int write_error;
	const char *write_name;
};

static void progress_start(struct progress_bar *progress, const struct replay *replay)
{
	struct stat status;

	*progress = (struct progress_bar){
		.size = fstat(replay->fd, &status) == 0 ? status.st_size : 0,
		.shown_ns = clock_ns(CLOCK_MONOTONIC),
		.terminal = isatty(STDERR_FILENO),
	};
}

static void progress_clear(struct progress_bar *progress)
{
	if (progress->on_screen)
		fputs("\r\033[K", stderr);
	progress->on_screen = false;
}

static void progress_show(struct progress_bar *progress, uint64_t offset)
{
	uint64_t now_ns;

	if (offset == progress->offset)
		return;
	progress->offset = offset;
	now_ns = clock_ns(CLOCK_MONOTONIC);
	if (now_ns - progress->shown_ns <
	    (progress->terminal ? PROGRESS_TERMINAL_NS : PROGRESS_FILE_NS))
		return;
	progress->shown_ns = now_ns;

	progress_clear(progress);
	fprintf(stderr, "phasectl: read %s", format_bytes((double)offset).text);
	if (progress->size > 0)
		fprintf(stderr, " of %s (%s)", format_bytes((double)progress->size).text,
		        format_percent((double)offset / (double)progress->size).text);
	progress->on_screen = progress->terminal;
	if (!progress->terminal)
		fputc('\n', stderr);
}

static void player_done(struct player *player)
{
	sentry_done(&player->sentry);
	brief_done(&player->brief);
	buffer_done(&player->line);
}

static void write_line(struct player *player, FILE *file, const char *name, bool flush)
{
	if (player->write_error == 0 &&
	    (fwrite(player->line.data, player->line.size, 1, file) != 1 ||
	     (flush && fflush(file) != 0))) {
		player->write_error = errno;
		player->write_name = name;
	}
}

static void on_event(void *context, struct event *event)
{
	struct player *player = context;
	const struct replay *replay = player->replay;
	bool flush = player->progress.size == 0 || event->type == EVENT_END;

	brief_take(&player->brief, event);
	if (!replay->log && !replay->print_events)
		return;
	player->line.size = 0;
	if (event_write(event, &player->line) < 0) {
		player->write_error = ENOMEM;
		player->write_name = "an event";
	}
	if (replay->log)
		write_line(player, replay->log, replay->log_name, flush);
	if (replay->print_events) {
		progress_clear(&player->progress);
		write_line(player, stdout, "standard output", flush);
	}
}

static const char *or_null(const char *text)
{
	return text[0] ? text : NULL;
}

static int start_engine(struct player *player, const struct recording_info *info,
                        struct engine **ret)
{
	const struct header *header = info->header;
	char job_id[33];
	struct event_sources sources = {
		.code = info->roles.code,
		.memory = info->roles.memory,
		.transport = "file",
	};
	struct engine_config config = {
		.options = player->replay->options,
		.job_id = job_id,
		.pid = info->pid,
		.time_ns = info->start_ns,
		.start = {
			.command = header->command,
			.n_command = header->n_command,
			.host = or_null(header->host),
			.cpu = or_null(header->cpu),
			.cpus = header->cpus,
			.clock = info->roles.clock,
			.sources = &sources,
		},
		.counter_names = info->roles.counter_names,
		.n_counters = info->roles.n_counters,
		.sink = sentry_init(&player->sentry, (struct event_sink){ on_event, player }),
	};

	if (header->realtime_offset_ns)
		config.start.realtime_ns = header->realtime_offset_ns + info->start_ns;
	snprintf(job_id, sizeof(job_id), "%016" PRIx64 "%016" PRIx64, info->fingerprint,
	         info->start_ns);
	return engine_new(&config, ret);
}

static int play(struct player *player, struct recording *recording, struct engine *engine,
                struct pipeline *pipeline, struct error *error)
{
	const struct recording_info *info = recording_info(recording);
	uint64_t now_ns = info->start_ns, tick_ns = now_ns;
	CLEANUP(thinning_done) struct thinning thinning;
	struct perf_decoded decoded;
	int r;

	thinning_init(&thinning);
	while ((r = recording_next(recording, &decoded, error)) > 0 && player->write_error == 0) {
		now_ns = decoded.record.time_ns;
		if (player->replay->all_samples || thinning_keeps(&thinning, &decoded.record))
			pipeline_feed(pipeline, &decoded.record);
		else
			engine_record(engine, &decoded.record);
		if (now_ns > tick_ns) {
			tick_ns = engine_tick(engine, now_ns, NULL);
			thinning.period_ns =
				(uint64_t)(NS_PER_S / fmax(engine_wanted_rate_hz(engine),
			                                   THINNED_RATE_MIN_HZ));
		}
		if (!player->replay->quiet)
			progress_show(&player->progress, info->offset);
	}
	progress_clear(&player->progress);
	engine_finish(engine, now_ns, r < 0 ? "corrupt" : info->truncated ? "truncated" : "eof");
	return r;
}

static int conclude(const struct replay *replay, const struct recording_info *info, int result,
                    const struct error *error)
{
	if (result < 0)
		return cli_fail("%s: %s", replay->name, error->message);
	if (info->truncated)
		cli_warn("warning: %s is truncated; all of it up to offset %" PRIu64 " was read",
		         replay->name, info->offset);
	else if (info->start_ns == 0)
		cli_warn("warning: %s holds no timed samples; record with -T", replay->name);
	if (info->misordered > 0)
		cli_warn("warning: %" PRIu64 " records of %s are far out of order, so times after "
		         "them are wrong; if it is not damaged, record with a smaller -m",
		         info->misordered, replay->name);
	return EXIT_SUCCESS;
}

static int sum_up(struct player *player, bool sound)
{
	if (player->write_error)
		return cli_fail("cannot write %s: %s", player->write_name,
		                strerror(player->write_error));
	if (sound && !player->replay->quiet)
		brief_print(&player->brief, &(struct job_options){ 0 }, player->replay->log_name,
		            false);
	return EXIT_SUCCESS;
}

int replay_analyze(const struct replay *replay, struct recording *recording)
{
	const struct recording_info *info = recording_info(recording);
	CLEANUP(pipeline_freep) struct pipeline *pipeline = NULL;
	CLEANUP(engine_freep) struct engine *engine = NULL;
	CLEANUP(player_done)
	struct player player = { .replay = replay, .brief = BRIEF_EMPTY };
	struct error error;
	int r;

	progress_start(&player.progress, replay);
	r = start_engine(&player, info, &engine);
	if (r >= 0)
		r = pipeline_new(engine, NULL, &pipeline);
	if (r >= 0)
		r = play(&player, recording, engine, pipeline, &error);
	else
		error_format(&error, r, "cannot start the analysis: %m");

	return sum_up(&player, r >= 0) ?: conclude(replay, info, r, &error);
}

/* What the user gives now replaces what was given to the recorded run. */
static struct job_options merge_options(struct job_options recorded,
                                        const struct job_options *given)
{
	recorded.total = given->total ?: recorded.total;
	FOREACH(param, given->params, given->n_params) {
		size_t i = 0;

		while (i < recorded.n_params && !streq(recorded.params[i].name, param->name))
			i++;
		if (i == JOB_PARAMS_MAX) {
			cli_warn("warning: the recording leaves no room for --param %s",
			         param->name);
			continue;
		}
		recorded.params[i] = *param;
		recorded.n_params = MAX(recorded.n_params, i + 1);
	}
	return recorded;
}

int replay_tape(const struct replay *replay, struct tape *tape)
{
	const struct tape_info *info = tape_info(tape);
	struct job_options options = merge_options(*info->config.options, replay->options);
	CLEANUP(player_done)
	struct player player = { .replay = replay, .brief = BRIEF_EMPTY };
	CLEANUP(playback_freep) struct playback *playback = NULL;
	int r;

	progress_start(&player.progress, replay);
	r = playback_new(tape, &options,
	                 sentry_init(&player.sentry, (struct event_sink){ on_event, &player }),
	                 &playback);
	while (playback && player.write_error == 0 && (r = playback_step(playback)) > 0)
		if (!replay->quiet)
			progress_show(&player.progress, info->offset);
	progress_clear(&player.progress);

	if (sum_up(&player, r == 0 && !info->corrupt) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (r < 0)
		return cli_fail("cannot analyse %s: %s", replay->name, strerror(-r));
	if (info->corrupt)
		return cli_fail("%s: corrupt after offset %zu, up to which it was read; "
		                "copy or record it again",
		                replay->name, info->sound_size);
	if (info->truncated)
		cli_warn("warning: %s is truncated; all of it up to offset %zu was read",
		         replay->name, info->sound_size);
	return EXIT_SUCCESS;
}

static void print_access(const struct perf_decoded *decoded, bool json)
{
	static const char *const levels[] = { "unknown", "l1", "l2", "l3", "ram" };
	const struct record *record = &decoded->record;

	printf(json ? "{\"time_ns\":%" PRIu64 ",\"pid\":%d,\"tid\":%d,\"ip\":\"0x%" PRIx64
	              "\",\"address\":\"0x%" PRIx64 "\",\"weight\":%" PRIu32
	              ",\"access\":\"%s\",\"level\":\"%s\"}\n"
	            : "%18" PRIu64 " %7d %7d %16" PRIx64 " %16" PRIx64 " %6" PRIu32 " %-6s %s\n",
	       record->time_ns, record->pid, record->tid, decoded->raw_ip, decoded->raw_address,
	       record->sample.latency_cycles, record->sample.store ? "write" : "read",
	       levels[record->sample.level]);
}

int replay_accesses(const struct replay *replay, struct recording *recording, bool json)
{
	struct perf_decoded decoded;
	struct error error;
	int r;

	if (!json)
		printf("%18s %7s %7s %16s %16s %6s %-6s %s\n", "TIME_NS", "PID", "TID", "IP",
		       "ADDRESS", "WEIGHT", "ACCESS", "LEVEL");
	while ((r = recording_next(recording, &decoded, &error)) > 0)
		if (decoded.record.type == RECORD_SAMPLE && decoded.record.sample.has_address)
			print_access(&decoded, json);
	return conclude(replay, recording_info(recording), r, &error);
}
