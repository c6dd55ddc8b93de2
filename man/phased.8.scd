phased(8)

# NAME

phased - daemon that finds the phases, iterations and memory use of running programs

# SYNOPSIS

*phased* [*--socket* _PATH_] [*--state-dir* _PATH_] [*--config* _FILE_] [*--check-config*]

# DESCRIPTION

Samples the processes that *phasectl-attach*(1) names, and streams what it finds
to their watchers over Varlink. A caller may attach to, see and detach only what
they could debug. Each job is analysed by a worker process that has the target's
user, no capabilities, a seccomp filter, and no files but those of the job's
programs. Where _kernel.yama.ptrace_scope_ is 2 or 3, the job reads the target's
memory only for a caller who could attach a debugger.

It stays in the foreground and logs to standard error. Under systemd it takes its
socket from _phased.socket_. With a state directory it stores each job, and its
jobs resume after a restart. Without
privileges it serves only its own user.

# OPTIONS

*--socket* _PATH_
	Listen there, unless systemd passes a socket. The socket gets mode 0660 and,
	for root, the group *phased* if that exists.

*--state-dir* _PATH_
	Keep past and running jobs there. The default is _/var/lib/phased_, but none
	where *--socket* names another socket.

*--config* _FILE_
	Read these settings. Unlike the default file, it must exist.

*--check-config*
	Check the settings and exit. Nothing is printed if they are right.

*--version*, *-h*, *--help*
	Print the version or the help.

# SIGNALS

*SIGHUP*
	Read the settings again. A bad file leaves the old ones in force.

*SIGTERM*, *SIGINT*
	End every job with its summaries, and exit within about 5 seconds.

# FILES

_/run/phased/phased.sock_
	The default socket.

_/etc/phased.conf_
	The default settings, below _/usr/local_ if phased is installed there.

_/usr/libexec/phased-worker_, _/usr/libexec/phased-history_
	The programs that analyse and store a job, likewise. Those that lie beside
	*phased* come first.

# EXIT STATUS

0 on success, 1 on failure, and 2 for a mistake in the arguments.

# SEE ALSO

*phasectl*(1), *phased.conf*(5), *phased-slurm*(8), and _service.md_, _security.md_ and _varlink.md_
in the manual of phased.
