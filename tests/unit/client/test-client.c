/* SPDX-License-Identifier: MIT */

/* The test plays the daemon. A socket holds what is sent ahead, so one thread can be both sides. */

#include "client/client.h"
#include "client/protocol.h"
#include "event/tree.h"
#include "test.h"
#include "util/fd.h"
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define ACCEPTED "{\"continues\":true,\"parameters\":{}}"
#define FINISHED "{\"parameters\":{}}"

static struct client *client;
static struct error error;
static int daemon_fd;

static void set_up(void)
{
	CLEANUP(closep) int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char folder[] = "/tmp/phased-test-XXXXXX";

	ck_assert_ptr_nonnull(mkdtemp(folder));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", folder);
	ck_assert_int_eq(client_connect(address.sun_path, &client, &error), -ECONNREFUSED);
	ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_eq(listen(listener, 1), 0);
	ck_assert_int_eq(client_connect(address.sun_path, &client, &error), 0);
	daemon_fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	unlink(address.sun_path);
	rmdir(folder);
}

static void tear_down(void)
{
	client_free(client);
	closep(&daemon_fd);
}

static void say(const char *message)
{
	ck_assert_int_eq(fd_write_all(daemon_fd, message, strlen(message) + 1), 0);
}

static void watch(void)
{
	ck_assert_int_eq(client_watch(client, &(struct watch_request){ .follow = true }, &error),
	                 0);
}

static int next(const char *expected)
{
	const char *line;
	size_t size;
	int r = client_next(client, 0, &line, &size, &error);

	if (r > 0) {
		ck_assert_pstr_eq(line, expected);
		ck_assert_uint_eq(size, strlen(line));
	}
	return r;
}

START_TEST(an_attach_carries_its_options_and_returns_the_reply)
{
	struct job_options sent = { .budget = 0.0001, .marker = "st\"ep" }, received;
	json_auto_t *reply = NULL, *call = NULL;
	json_t *options;
	const char *method;
	char text[1024];
	ssize_t size;
	int pid;

	say("{\"parameters\":{\"job\":7}}");
	ck_assert_int_eq(client_attach(client, 42, &sent, false, &reply, &error), 0);
	ck_assert_int_eq(json_integer_value(json_object_get(reply, "job")), 7);

	size = read(daemon_fd, text, sizeof(text));
	ck_assert(size > 0 && text[size - 1] == '\0');
	ck_assert_int_eq(tree_read(text, size - 1, 8, &call, NULL), 0);
	ck_assert_int_eq(json_unpack(call, "{ss s{si so}}", "method", &method, "parameters", "pid",
	                             &pid, "options", &options),
	                 0);
	ck_assert_str_eq(method, "io.phased.Manager.Attach");
	ck_assert_int_eq(pid, 42);
	ck_assert_int_eq(protocol_options_from_json(options, &received, NULL), 0);
	ck_assert_double_eq(received.budget, sent.budget);
	ck_assert_str_eq(received.marker, sent.marker);
}
END_TEST

static const struct {
	const char *reply;
	int code;
	const char *words;
} refusals[] = {
	{ "{\"error\":\"io.phased.Manager.NoSuchJob\",\"parameters\":{\"message\":\"why\"}}",
	  -ENOENT, "why" },
	{ "{\"error\":\"org.varlink.service.MethodNotFound\"}", -EIO, "MethodNotFound" },
	{ "HTTP/1.1 400 Bad Request", -EBADMSG, "not phased's" },
	{ "{\"parameters\":[]}", -EBADMSG, "not phased's" },
};

START_TEST(a_refusal_is_heard_though_the_daemon_has_hung_up)
{
	say(refusals[_i].reply);
	closep(&daemon_fd);
	ck_assert_int_eq(client_call(client, "List", json_object(), NULL, &error),
	                 refusals[_i].code);
	ck_assert_ptr_nonnull(strstr(error.message, refusals[_i].words));
}
END_TEST

START_TEST(a_batch_is_handed_out_only_once_it_is_whole)
{
	static const char batch[] = BATCH_HEAD "\n{\"a\":1},\n{\"b\":[2]}" BATCH_TAIL;

	say(ACCEPTED);
	watch();
	FOREACH(byte, batch, sizeof(batch)) {
		ck_assert_int_eq(next(NULL), -EAGAIN);
		ck_assert_int_eq(write(daemon_fd, byte, 1), 1);
	}
	ck_assert_int_eq(next("{\"a\":1}"), 1);
	ck_assert_int_eq(next("{\"b\":[2]}"), 1);
	ck_assert_int_eq(next(NULL), -EAGAIN);
	say(FINISHED);
	ck_assert_int_eq(next(NULL), 0);
}
END_TEST

START_TEST(events_behind_the_reply_leave_the_socket_readable)
{
	say(ACCEPTED);
	say(BATCH_HEAD "\n{}" BATCH_TAIL);
	watch();
	ck_assert_int_eq(poll(&(struct pollfd){ .fd = client_fd(client), .events = POLLIN }, 1, 0),
	                 1);
	ck_assert_int_eq(next("{}"), 1);
}
END_TEST

START_TEST(a_stream_that_is_cut_does_not_pass_for_finished)
{
	say(ACCEPTED);
	watch();
	ck_assert_int_eq(fd_write_all(daemon_fd, BATCH_HEAD "\n{}", sizeof(BATCH_HEAD) + 2), 0);
	shutdown(daemon_fd, SHUT_WR);
	ck_assert_int_eq(next(NULL), -ECONNRESET);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, an_attach_carries_its_options_and_returns_the_reply);
	tcase_add_loop_test(tests, a_refusal_is_heard_though_the_daemon_has_hung_up, 0,
	                    ELEMENTSOF(refusals));
	tcase_add_test(tests, a_batch_is_handed_out_only_once_it_is_whole);
	tcase_add_test(tests, events_behind_the_reply_leave_the_socket_readable);
	tcase_add_test(tests, a_stream_that_is_cut_does_not_pass_for_finished);
}
