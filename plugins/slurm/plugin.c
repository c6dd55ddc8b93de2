/* SPDX-License-Identifier: MIT */

/*
 * The SPANK plugin. As root it only makes a socket pair, and waits on that at the end. All else
 * happens in a task that has become its user for good, or in the companion that such a task starts.
 * No task waits for the companion or the daemon, and no hook fails.
 */

#include "log/folder.h"
#include "notice.h"
#include "protocol.h"
#include "util/fd.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

SPANK_PLUGIN(phased, 1)

/* A batch script hands these on to its steps. srun passes SLURM_ names whatever --export says. */
#define ENV_FOLDER "SLURM_PHASED_DIR"
#define ENV_SIGNAL "SLURM_PHASED_SIGNAL"
#define ENV_ASKED "SLURM_PHASED_ASKED"

#define ENVIRONMENT_MAX 256

enum choice {
	CHOICE_OPEN,
	CHOICE_ON,
	CHOICE_OFF,
};

/* SPANK has no place for a plugin's state. Each of Slurm's processes serves one job or step. */
static struct {
	enum choice choice;
	char signal[64];
	const char *socket;
	bool asked;

	uint32_t job;
	uint32_t step;
	uint32_t n_running;
	char folder[PATH_MAX]; /* empty unless a batch script has chosen it */
	int tasks_fd;
	int companion_fd;
} plugin = { .socket = "", .tasks_fd = -1, .companion_fd = -1 };

static int on_phased(int value, const char *text, int remote)
{
	/* Slurm passes an absent argument on to the nodes as "(null)". */
	if (!text || !*text || streq(text, "(null)") || strcasecmp(text, "on") == 0) {
		plugin.choice = CHOICE_ON;
	} else if (strcasecmp(text, "off") == 0) {
		plugin.choice = CHOICE_OFF;
	} else if (!remote) {
		slurm_error("--phased takes on, off or nothing, not '%s'", text);
		return -1;
	}
	return 0;
}

static int on_signal(int value, const char *text, int remote)
{
	if (!text || strlen(text) >= sizeof(plugin.signal) ||
	    notice_parse(text, &(struct notice){ 0 }) < 0) {
		slurm_error(
			"--phased-signal takes a signal that can be caught and the time that a checkpoint needs, as in USR1@5min, not '%s'",
			text ?: "");
		return remote ? 0 : -1;
	}
	memcpy(plugin.signal, text, strlen(text) + 1);
	plugin.choice = plugin.choice ?: CHOICE_ON;
	return 0;
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
	static struct spank_option options[] = {
		{ (char *)"phased", (char *)"off",
		  (char *)"follow the job with phased, and leave its logs beside the output", 2, 0,
		  on_phased },
		{ (char *)"phased-signal", (char *)"sig[@time]",
		  (char *)"signal the job at the last step that leaves so much time before its limit",
		  1, 0, on_signal },
	};

	FOREACH(option, options, ELEMENTSOF(options))
		spank_option_register(spank, option);
	return 0;
}

/* Returns whether every job is followed. */
static bool read_arguments(int argc, char **argv)
{
	bool all = false;

	FOREACH(word, argv, argc)
		if (strcmp(*word, "default=on") == 0 || strcmp(*word, "default=off") == 0)
			all = strcmp(*word, "default=on") == 0;
		else if (strncmp(*word, "socket=", strlen("socket=")) == 0)
			plugin.socket = *word + strlen("socket=");
		else
			slurm_info(
				"phased: plugstack.conf knows default=on and socket=PATH, not %s",
				*word);
	return all;
}

/* A job that was submitted from within another has that one's variables. */
static void inherit(spank_t spank)
{
	char name[32];

	snprintf(name, sizeof(name), LOG_FOLDER_PREFIX "%u", plugin.job);
	if (plugin.step == SLURM_BATCH_SCRIPT ||
	    spank_getenv(spank, ENV_FOLDER, plugin.folder, sizeof(plugin.folder)) !=
	            ESPANK_SUCCESS ||
	    !streq(basename(plugin.folder), name)) {
		*plugin.folder = '\0';
		return;
	}
	if (!*plugin.signal)
		spank_getenv(spank, ENV_SIGNAL, plugin.signal, sizeof(plugin.signal));
	plugin.asked |=
		spank_getenv(spank, ENV_ASKED, name, sizeof(name)) == ESPANK_SUCCESS && *name;
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
	int pair[2];
	bool all;

	if (!spank_remote(spank) || plugin.choice == CHOICE_OFF ||
	    spank_get_item(spank, S_JOB_ID, &plugin.job) != ESPANK_SUCCESS ||
	    spank_get_item(spank, S_JOB_STEPID, &plugin.step) != ESPANK_SUCCESS ||
	    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &plugin.n_running) != ESPANK_SUCCESS ||
	    plugin.step == SLURM_EXTERN_CONT)
		return 0;

	all = read_arguments(argc, argv);
	plugin.asked = plugin.choice == CHOICE_ON;
	inherit(spank);
	if ((all || plugin.asked || *plugin.folder) &&
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) == 0) {
		plugin.tasks_fd = pair[0];
		plugin.companion_fd = pair[1];
	}
	return 0;
}

/* Beside the output if that is a file, else where the task starts. */
static void choose_folder(void)
{
	char path[PATH_MAX - 32] = "";
	struct stat status;

	if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) &&
	    readlink("/proc/self/fd/1", path, sizeof(path) - 1) > 0 && *path == '/')
		*strrchr(path, '/') = '\0';
	else if (!getcwd(path, sizeof(path)))
		strcpy(path, ".");
	snprintf(plugin.folder, sizeof(plugin.folder), "%s/" LOG_FOLDER_PREFIX "%u", path,
	         plugin.job);
}

/* Nothing that would load the job's own libraries into the companion. */
static void choose_environment(spank_t spank, char *ret[static ENVIRONMENT_MAX])
{
	char **all = NULL;
	size_t n = 0;

	spank_get_item(spank, S_JOB_ENV, &all);
	for (; all && *all && n + 1 < ENVIRONMENT_MAX; all++)
		if (fnmatch("@(SLURM?(D)_*|PATH|TZ|LANG|LC_*)=*", *all, FNM_EXTMATCH) == 0)
			ret[n++] = *all;
	ret[n] = NULL;
}

/* The companion is found beside the plugin, as in the build tree, or where it is installed. */
_Noreturn static void exec_companion(char **arguments, char **environment)
{
	int null_fd = open("/dev/null", O_RDWR);
	char path[PATH_MAX];
	Dl_info self;
	sigset_t all;

	/* Those for the job reach every process of it. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	dup2(null_fd, STDIN_FILENO);
	dup2(null_fd, STDOUT_FILENO);
	dup2(plugin.companion_fd, COMPANION_FD);
	fcntl(COMPANION_FD, F_SETFD, 0);

	if (dladdr(&plugin, &self)) {
		snprintf(path, sizeof(path), "%.*s" COMPANION_NAME,
		         (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname);
		execve(path, arguments, environment);
	}
	execve(PHASED_LIBEXEC "/" COMPANION_NAME, arguments, environment);
	dprintf(STDERR_FILENO, "phased: cannot run " PHASED_LIBEXEC "/" COMPANION_NAME
	                       ": %m; the job is not followed\n");
	_exit(EXIT_FAILURE);
}

/* As an orphan, since the task's program knows nothing of such a child. */
static void start_companion(spank_t spank)
{
	char job[16], step[16], roles[4], *environment[ENVIRONMENT_MAX];
	char *arguments[ARGUMENTS + 1] = { (char *)COMPANION_NAME, job,   step,
		                           plugin.folder,          roles, plugin.signal,
		                           (char *)plugin.socket };
	bool batch = plugin.step == SLURM_BATCH_SCRIPT;
	uint32_t node = 0;
	pid_t pid;

	if (!batch)
		spank_get_item(spank, S_JOB_NODEID, &node);
	snprintf(job, sizeof(job), "%u", plugin.job);
	if (batch || plugin.step == SLURM_INTERACTIVE_STEP)
		snprintf(step, sizeof(step), "%s", batch ? "batch" : "interactive");
	else
		snprintf(step, sizeof(step), "%u", plugin.step);
	snprintf(roles, sizeof(roles), "%s%s%s", plugin.asked ? ROLE_ASKED : "",
	         node == 0 ? ROLE_FIRST : "", node == 0 && !*plugin.folder ? ROLE_SUMMARY : "");
	if (!*plugin.folder)
		choose_folder();
	choose_environment(spank, environment);

	pid = fork();
	if (pid == 0 && fork() == 0)
		exec_companion(arguments, environment);
	if (pid == 0)
		_exit(EXIT_SUCCESS);
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
	pid_t pid = getpid();
	int task = -1;
	uid_t uid;

	if (plugin.tasks_fd < 0 || spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS ||
	    uid != getuid() || uid != geteuid())
		return 0;

	if (spank_get_item(spank, S_TASK_ID, &task) == ESPANK_SUCCESS && task == 0)
		start_companion(spank);
	if (plugin.step == SLURM_BATCH_SCRIPT) {
		spank_setenv(spank, ENV_FOLDER, plugin.folder, true);
		spank_setenv(spank, ENV_SIGNAL, plugin.signal, true);
		spank_setenv(spank, ENV_ASKED, plugin.asked ? "1" : "", true);
	}
	send(plugin.tasks_fd, &pid, sizeof(pid), MSG_NOSIGNAL);
	return 0;
}

/* Slurm kills what is left of a step right after this. */
int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
	if (plugin.tasks_fd < 0 || --plugin.n_running > 0)
		return 0;

	closep(&plugin.companion_fd);
	shutdown(plugin.tasks_fd, SHUT_WR);
	TEMP_FAILURE_RETRY(
		poll(&(struct pollfd){ .fd = plugin.tasks_fd }, 1, COMPANION_PATIENCE_MS));
	closep(&plugin.tasks_fd);
	return 0;
}
