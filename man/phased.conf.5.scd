phased.conf(5)

# NAME

phased.conf - settings of the phased daemon

# DESCRIPTION

Each line is _key_ *=* _value_, in UTF-8 with any line ends. Case, spaces and
quotes around a value do not matter. *#* or *;* begins a comment. No heading is
needed, and *[phased]* is allowed. An unknown or repeated key, or a wrong value,
is refused with its line.

A switch is *yes*, *true*, *on* or *1*, or *no*, *false*, *off* or *0*. A
percentage may leave out the *%*. A size is in bytes, or ends in *K*, *M* or *G*,
which are powers of 1024. A time is in seconds, or ends in *ms*, *s*, *min*, *h* or
*days*. A list is parted by commas or spaces, in a line of up to 190 bytes.

New settings apply to later jobs and connections.

# KEYS

*budget* = 1%
	What watching may cost, as a share of the job's CPU time, where the user
	gives no *--budget*. From 0.01% to *max_budget*; the default falls to a lower
	*max_budget*.

*max_budget* = 50%
	The most that a user may ask for. From 0.01% to 50%.

*markers* = yes
	Whether jobs may use hardware breakpoints. If not, *--marker* is refused.

*bpf* = yes
	Whether jobs may use BPF.

*apply* = yes
	Whether users may give *--apply*.

*max_jobs* = 256
	Jobs of one user. From 1 to 4096.

*max_connections* = 512
	Connections of one user. From 1 to 65536.

*max_queued* = 64M
	Events kept for all the jobs of one user. From 1M to 64G.

*worker_memory* = 1G
	One worker's heap. From 64M to 64G.

*worker_locked_memory* = 64M
	One worker's limit on locked memory, if the daemon's own is no lower. From
	1M to 64G.

*worker_timeout* = 15 s
	The silence after which a worker is killed. From 3 to 80 seconds.

*history* = yes
	Whether jobs are stored.

*history_size* = 1G, *history_age* = 90 days
	How much is kept for each user, from 64K to 1024G, and for how long, from a
	minute to 3650 days. The oldest jobs go first.

*attach_cgroup*, *attach_unit*, *attach_user*
	Lists of cgroups with all beneath them, of systemd units, and of users or
	uids, whose processes are attached unasked. The first two take patterns as a
	shell does, and a unit without a suffix is a service.

# EXAMPLE

```
budget = 0.5%
max_budget = 2%
apply = no    # nothing but watching on this cluster
```

# SEE ALSO

*phased*(8)
