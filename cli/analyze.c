/* SPDX-License-Identifier: MIT */
#include "cli.h"
#include "hardware/replay.h"
#include "job/options.h"
#include "output.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static const char help[] =
	"Usage: phasectl analyze [OPTIONS] RECORDING\n"
	"\n"
	"Find the phases, iterations and memory regions in a recording of 'phasectl run\n"
	"--record' or of perf; '-' reads standard input. A summary goes to standard\n"
	"error. The events go to LOG, or else to standard output unless that is a terminal.\n"
	"\n"
	"  -o, --output LOG       write the events to LOG\n"
	"      --json             print the events, also to a terminal or beside LOG\n"
	"      --accesses         only list the loads and stores that perf sampled\n"
	"      --all-samples      do not thin perf's samples once a loop is followed; slower\n"
	"      --param NAME=VALUE note a parameter of the run, for 'phasectl model'\n"
	"      --total N          the number of iterations that the run should have\n"
	"  -q, --quiet            print no progress and no summary\n"
	"  -h, --help             show this help\n"
	"\n"
	"With perf, record so:\n"
	"  perf record -e cpu-clock -F 2000 -k monotonic -d --buildid-mmap \\\n"
	"    --user-regs=ax,bx,cx,dx,si,di,bp,sp,ip,r8,r9,r10,r11,r12,r13,r14,r15 -- COMMAND";

struct arguments {
	const char *input;
	const char *output;
	struct job_options options;
	bool json;
	bool accesses;
	bool all_samples;
	bool quiet;
};

static void do_nothing(int signal)
{
}

/* Ctrl-C also reaches the perf that feeds a pipe, whose end then ends the analysis in good order.
 */
static void outlive_first_interrupt(void)
{
	struct sigaction once = { .sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART };

	sigaction(SIGINT, &once, NULL);
}

/* Takes nothing from the input, be it a file, a pipe or a socket. Returns -1 where there is none.
 */
static int peek_first_byte(int fd)
{
	CLEANUP(closep) int reader = -1, writer = -1;
	off_t offset = lseek(fd, 0, SEEK_CUR);
	uint8_t byte;
	int ends[2];

	if (offset >= 0)
		return pread(fd, &byte, 1, offset) == 1 ? byte : -1;
	if (recv(fd, &byte, 1, MSG_PEEK) == 1)
		return byte;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	reader = ends[0];
	writer = ends[1];
	return tee(fd, writer, 1, 0) == 1 && read(reader, &byte, 1) == 1 ? byte : -1;
}

static int read_all(int fd, struct buffer *bytes)
{
	while (buffer_grow(bytes, MIB)) {
		ssize_t size = read(fd, bytes->data + bytes->size, bytes->capacity - bytes->size);

		if (size <= 0)
			return size < 0 ? -errno : 0;
		bytes->size += size;
	}
	return -ENOMEM;
}

static int create_log(struct replay *replay)
{
	return replay->log_name
	               ? output_create("analyze", replay->log_name, CONTENT_LOG, &replay->log)
	               : EXIT_SUCCESS;
}

static int analyze_own(const struct arguments *arguments, struct replay *replay)
{
	CLEANUP(buffer_done) struct buffer bytes = { 0 };
	CLEANUP(tape_freep) struct tape *tape = NULL;
	struct error error;
	int r = read_all(replay->fd, &bytes);

	if (r < 0)
		return cli_fail("cannot read %s: %s", replay->name, strerror(-r));
	if (tape_open(bytes.data, bytes.size, &tape, &error) < 0)
		return cli_fail("%s: %s", replay->name, error.message);
	if (arguments->accesses)
		return cli_usage("analyze",
		                 "--accesses needs a recording of perf, and %s is phased's",
		                 replay->name);
	return create_log(replay) ?: replay_tape(replay, tape);
}

static int analyze_perf(const struct arguments *arguments, struct replay *replay)
{
	CLEANUP(recording_freep) struct recording *recording = NULL;
	struct error error;

	if (recording_open(replay->fd, &recording, &error) < 0)
		return cli_fail("%s: %s", replay->name, error.message);
	if (arguments->accesses)
		return replay_accesses(replay, recording, arguments->json);
	return create_log(replay) ?: replay_analyze(replay, recording);
}

static int analyze(const struct arguments *arguments, int fd, const char *name)
{
	struct replay replay = {
		.name = name,
		.fd = fd,
		.options = &arguments->options,
		.log_name = arguments->output,
		.print_events = arguments->json || (!arguments->output && !isatty(STDOUT_FILENO)),
		.all_samples = arguments->all_samples,
		.quiet = arguments->quiet,
	};
	int status = output_check("analyze", arguments->output, CONTENT_LOG);

	if (status != 0)
		return status;
	if (lseek(fd, 0, SEEK_CUR) < 0)
		outlive_first_interrupt();
	status = peek_first_byte(fd) == TAPE_FIRST_BYTE ? analyze_own(arguments, &replay)
	                                                : analyze_perf(arguments, &replay);
	fclosep(&replay.log);
	return status;
}

static int open_and_analyze(const struct arguments *arguments)
{
	CLEANUP(closep) int fd = -1;

	if (streq(arguments->input, "-")) {
		if (isatty(STDIN_FILENO))
			return cli_usage("analyze",
			                 "standard input is a terminal, not a recording");
		return analyze(arguments, STDIN_FILENO, "standard input");
	}
	fd = open(arguments->input, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return cli_fail("cannot read %s: %m", arguments->input);
	return analyze(arguments, fd, arguments->input);
}

int command_analyze(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "json", no_argument, NULL, 'j' },
		{ "accesses", no_argument, NULL, 'a' },
		{ "all-samples", no_argument, NULL, 'A' },
		{ "param", required_argument, NULL, JOB_OPTION_PARAM },
		{ "total", required_argument, NULL, JOB_OPTION_TOTAL },
		{ "quiet", no_argument, NULL, 'q' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct arguments arguments = { .json = cli->json };
	int option;

	while ((option = getopt_long(argc, argv, ":o:qh", options, NULL)) != -1) {
		switch (option) {
		case 'o':
			arguments.json |= streq(optarg, "-");
			arguments.output = streq(optarg, "-") ? NULL : optarg;
			break;
		case 'j':
			arguments.json = true;
			break;
		case 'a':
			arguments.accesses = true;
			break;
		case 'A':
			arguments.all_samples = true;
			break;
		case 'q':
			arguments.quiet = true;
			break;
		case 'h':
			puts(help);
			return EXIT_SUCCESS;
		default:
			if (job_option_parse("analyze", option, argv, &arguments.options) != 0)
				return EXIT_USAGE;
		}
	}
	if (argc - optind != 1)
		return cli_usage("analyze", "give one recording, or '-' for standard input");
	if (arguments.accesses && arguments.output)
		return cli_usage("analyze", "--accesses makes no events for --output");
	arguments.input = argv[optind];
	return open_and_analyze(&arguments);
}
