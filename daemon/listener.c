/* SPDX-License-Identifier: MIT */
#include "listener.h"
#include "client/client.h"
#include "compat/systemd.h"
#include "connection.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int remove_stale(const struct sockaddr_un *address, struct error *error)
{
	CLEANUP(closep) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = address->sun_path;
	struct stat file;

	if (lstat(path, &file) < 0)
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return error_set(error, -EEXIST, "%s is not a socket; give --socket another path",
		                 path);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno == EAGAIN)
		return error_set(
			error, -EADDRINUSE,
			"a daemon already listens on %s; stop it, or give --socket another path",
			path);
	if (errno == ECONNREFUSED)
		unlink(path);
	return 0;
}

static int bind_path(const char *path, struct error *error)
{
	CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct group *group = getgrnam("phased");
	mode_t mask;
	int r;

	if (!*path || strlen(path) >= sizeof(address.sun_path))
		return error_set(error, -EINVAL, "the socket's path must have 1 to %zu bytes",
		                 sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));
	r = remove_stale(&address, error);
	if (r < 0)
		return r;
	if (streq(path, CLIENT_SOCKET_DEFAULT))
		mkdir(dirname((char[]){ CLIENT_SOCKET_DEFAULT }), 0755);

	/* The same mode and group as phased.socket gives. */
	mask = umask(0117);
	r = fd < 0 ? fd : bind(fd, (struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (r < 0 || (group && geteuid() == 0 && lchown(path, 0, group->gr_gid) < 0) ||
	    listen(fd, SOMAXCONN) < 0)
		return error_set(error, -errno,
		                 "cannot listen on %s: %m; give --socket another path", path);
	return TAKE_FD(fd);
}

static int open_spare(void)
{
	return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int on_connect(sd_event_source *source, int listen_fd, uint32_t events, void *context)
{
	struct listener *listener = context;
	int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0) {
		connection_accept(listener->manager, fd);
	} else if (errno == EMFILE || errno == ENFILE) {
		closep(&listener->spare_fd);
		fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (fd >= 0)
			connection_refuse(fd, -EMFILE);
	}
	if (listener->spare_fd < 0)
		listener->spare_fd = open_spare();
	return 0;
}

int listener_init(struct listener *listener, struct manager *manager, int fd, const char *path,
                  struct error *error)
{
	CLEANUP(closep) int socket_fd = fd >= 0 ? fd : bind_path(path, error);
	int r;

	if (socket_fd < 0)
		return socket_fd;
	*listener = (struct listener){
		.manager = manager,
		.path = fd >= 0 ? NULL : path,
		.spare_fd = open_spare(),
	};

	r = fcntl(socket_fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
	if (r >= 0)
		r = sd_event_add_io(manager->event, &listener->source, socket_fd, EPOLLIN,
		                    on_connect, listener);
	if (r < 0)
		return error_set(error, r, "cannot wait for clients: %m");
	sd_event_source_set_io_fd_own(listener->source, true);
	socket_fd = -1;
	return 0;
}

void listener_done(struct listener *listener)
{
	if (!listener->manager)
		return;
	if (listener->path)
		unlink(listener->path);
	compat_source_drop(listener->source);
	closep(&listener->spare_fd);
	*listener = (struct listener){ 0 };
}
