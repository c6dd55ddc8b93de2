/* SPDX-License-Identifier: MIT */
#include "target/launch.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Module systems make environments of tens of KiB, and launchers add theirs at the end. */
#define ENVIRONMENT_SIZE_MAX MIB

/* The innermost launcher first: mpirun and torchrun within a Slurm step inherit its variables. */
static const struct {
	const char *rank;
	const char *ranks;
	bool needs_both; /* the name alone could mean anything */
} launchers[] = {
	{ "RANK", "WORLD_SIZE", true },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", false },
	{ "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", false },
	{ "PMI_RANK", "PMI_SIZE", false },
	{ "PMIX_RANK", "SLURM_NTASKS", false },
	{ "PALS_RANKID", "PMI_SIZE", false },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", true },
	{ "SLURM_PROCID", "SLURM_NTASKS", false },
};

/* Returns the size of the words in a file of them, and terminates the last. */
static size_t read_words(struct target_reader *reader, pid_t pid, enum proc_file file, char *text,
                         size_t size)
{
	CLEANUP(closep) int fd = reader ? reader->open_proc(reader, pid, file) : -1;
	size_t held = 0;
	ssize_t n;

	while (fd >= 0 && (n = read(fd, text + held, size - 1 - held)) > 0)
		held += n;
	if (held > 0 && text[held - 1] != '\0')
		text[held++] = '\0';
	return held;
}

/* Negative unless the variable holds a plain number of at most so many digits. */
static int64_t find_digits(const char *text, size_t size, const char *name, size_t digits_max)
{
	size_t length = strlen(name);

	for (const char *word = text; word < text + size; word += strlen(word) + 1)
		if (strncmp(word, name, length) == 0 && word[length] == '=') {
			const char *value = word + length + 1;
			size_t digits = strspn(value, "0123456789");

			return digits > 0 && digits <= digits_max && !value[digits]
			               ? strtol(value, NULL, 10)
			               : -1;
		}
	return -1;
}

static int64_t find_number(const char *text, size_t size, const char *name)
{
	return find_digits(text, size, name, 9);
}

/* A batch script and salloc's shell are task 0 too, but with no step id, or one of ten digits. */
static bool is_in_slurm_step(const char *text, size_t size)
{
	return find_number(text, size, "SLURM_STEP_ID") >= 0 ||
	       find_number(text, size, "SLURM_STEPID") >= 0;
}

static void read_environment(struct target_reader *reader, pid_t pid, struct launch *launch)
{
	CLEANUP(freep) char *text = reader ? malloc(ENVIRONMENT_SIZE_MAX) : NULL;
	size_t size =
		text ? read_words(reader, pid, PROC_FILE_ENVIRON, text, ENVIRONMENT_SIZE_MAX) : 0;
	int64_t end_s;

	if (size == 0)
		return;

	end_s = find_digits(text, size, "SLURM_JOB_END_TIME", 10);
	launch->limit_realtime_ns =
		end_s > 0 && end_s < INT64_MAX / (int64_t)NS_PER_S ? end_s * NS_PER_S : 0;
	FOREACH(launcher, launchers, ELEMENTSOF(launchers)) {
		int64_t rank = find_number(text, size, launcher->rank);
		int64_t ranks = rank < 0 ? -1 : find_number(text, size, launcher->ranks);

		if (rank == 0 && streq(launcher->rank, "SLURM_PROCID") &&
		    !is_in_slurm_step(text, size))
			continue;
		if (rank >= 0 && (ranks > rank || !launcher->needs_both)) {
			launch->rank = rank;
			launch->ranks = ranks > rank ? ranks : 0;
			return;
		}
	}
}

static int open_own_environment(struct target_reader *reader, pid_t pid, enum proc_file file)
{
	int fd = open("/proc/self/environ", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int64_t launch_own_rank(void)
{
	struct target_reader reader = { .open_proc = open_own_environment };
	struct launch launch = { .rank = -1 };

	read_environment(&reader, 0, &launch);
	return launch.rank;
}

static struct launch *launch_new(const char *text, size_t size)
{
	struct launch *launch = malloc(sizeof(*launch) + size);

	if (launch) {
		*launch = (struct launch){ .rank = -1, .size = size };
		memcpy(launch->text, text, size);
	}
	return launch;
}

struct launch *launch_read(struct target_reader *reader, pid_t pid, const char *name,
                           bool check_name)
{
	char text[LAUNCH_TEXT_MAX];
	size_t size = read_words(reader, pid, PROC_FILE_CMDLINE, text, sizeof(text));
	struct launch *launch;

	/* It is empty if the main thread has exited since the file was opened. */
	size = size ?: read_words(reader, pid, PROC_FILE_CMDLINE, text, sizeof(text));
	if (name && *name &&
	    (size == 0 || (check_name && !memmem(text, size, name, strlen(name))))) {
		text_copy(text, sizeof(text), name);
		size = strlen(text) + 1;
	}
	launch = launch_new(text, size);
	if (launch)
		read_environment(reader, pid, launch);
	return launch;
}

struct launch *launch_copy(const struct launch *launch)
{
	struct launch *copy = launch_new(launch->text, launch->size);

	if (copy)
		*copy = *launch;
	return copy;
}

void launch_describe(const struct launch *launch, const char *words[LAUNCH_WORDS_MAX],
                     struct event_process *event)
{
	event->rank = launch->rank;
	event->ranks = launch->ranks;
	event->limit_realtime_ns = launch->limit_realtime_ns;
	event->command = words;
	event->n_command = 0;
	for (const char *word = launch->text;
	     word < launch->text + launch->size && event->n_command < LAUNCH_WORDS_MAX;
	     word += strlen(word) + 1)
		words[event->n_command++] = word;
}
