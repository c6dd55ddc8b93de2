/* SPDX-License-Identifier: MIT */
#include "../test.h"
#include "access.h"
#include <linux/capability.h>

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)
#define EVERY_CAPABILITY UINT64_MAX

enum {
	ALICE = 1000,
	BOB,
	SERVICE,
	SUBORDINATE = 100000,
};

static struct identity user(uid_t uid)
{
	return (struct identity){
		.uids = { uid, uid, uid },
		.gids = { uid, uid, uid },
		.looks_dumpable = uid != 0,
		.user_ns = { 1, { { .inode = 1 } } },
		.pid_ns = { 1, { { .inode = 2 } } },
	};
}

static struct identity capable(struct identity identity, uint64_t capabilities)
{
	identity.permitted = identity.effective = capabilities;
	return identity;
}

static struct identity undumpable(struct identity identity)
{
	identity.looks_dumpable = false;
	return identity;
}

static struct identity inside(struct identity identity, uint64_t inode, uid_t maker)
{
	identity.user_ns.levels[identity.user_ns.depth++] = (struct namespace_id){ inode, maker };
	return identity;
}

static struct identity root(void)
{
	return capable(user(0), EVERY_CAPABILITY);
}

static struct identity service(void)
{
	return capable(user(SERVICE), CAPABILITY(SYS_ADMIN) | CAPABILITY(SYS_PTRACE));
}

static enum verdict check(struct identity caller, struct identity target)
{
	struct identity daemon = service();

	return access_check(&daemon, &caller, &target);
}

static bool admits(struct identity owner, struct identity first, struct identity task,
                   bool descendant)
{
	return access_admits(&(struct clearance){ service(), owner, first }, &task, descendant);
}

START_TEST(each_of_the_six_ids_must_be_the_callers)
{
	struct identity by_uid = user(ALICE), by_gid = user(ALICE);

	ck_assert_int_eq(check(user(ALICE), by_uid), ACCESS_GRANTED);
	by_uid.uids[_i] = BOB;
	by_gid.gids[_i] = BOB;
	ck_assert_int_eq(check(user(ALICE), by_uid), ACCESS_OTHER_USER);
	ck_assert_int_eq(check(user(ALICE), by_gid), ACCESS_OTHER_GROUP);
}
END_TEST

START_TEST(a_target_may_hold_no_capability_that_the_caller_lacks)
{
	struct identity target = capable(user(ALICE), CAPABILITY(NET_RAW));

	ck_assert_int_eq(check(user(ALICE), target), ACCESS_MORE_CAPABLE);
	ck_assert_int_eq(check(target, target), ACCESS_GRANTED);
	target.effective = 0;
	ck_assert_int_eq(check(user(ALICE), target), ACCESS_MORE_CAPABLE);
}
END_TEST

START_TEST(only_an_administrator_reaches_an_undumpable_target)
{
	struct identity target = undumpable(user(ALICE));

	ck_assert_int_eq(check(user(ALICE), target), ACCESS_UNDUMPABLE);
	ck_assert_int_eq(check(user(ALICE), inside(target, 10, ALICE)), ACCESS_UNDUMPABLE);
	ck_assert_int_eq(check(root(), target), ACCESS_GRANTED);
}
END_TEST

START_TEST(uid_0_without_capabilities_is_no_administrator)
{
	ck_assert_int_eq(check(user(0), user(ALICE)), ACCESS_OTHER_USER);
	ck_assert_int_eq(check(user(0), root()), ACCESS_MORE_CAPABLE);
	ck_assert_int_eq(check(user(0), user(0)), ACCESS_UNDUMPABLE);
	ck_assert_int_eq(check(user(SERVICE), user(ALICE)), ACCESS_OTHER_USER);
}
END_TEST

START_TEST(the_maker_of_a_user_namespace_reaches_all_within_it)
{
	struct identity target = inside(capable(user(SUBORDINATE), EVERY_CAPABILITY), 10, ALICE);

	ck_assert_int_eq(check(user(ALICE), target), ACCESS_GRANTED);
	ck_assert_int_eq(check(user(ALICE), inside(target, 11, SUBORDINATE)), ACCESS_GRANTED);
	ck_assert_int_eq(check(user(BOB), target), ACCESS_OTHER_USER);
	ck_assert_int_eq(check(user(ALICE), inside(user(ALICE), 10, 0)), ACCESS_OTHER_NAMESPACE);
	ck_assert_uint_eq(access_account(&target), ALICE);
}
END_TEST

START_TEST(capabilities_count_only_within_their_namespace)
{
	struct identity caller = inside(capable(user(ALICE), EVERY_CAPABILITY), 10, ALICE);

	ck_assert_int_eq(check(caller, inside(user(SUBORDINATE), 10, ALICE)), ACCESS_GRANTED);
	ck_assert_int_eq(check(caller, user(ALICE)), ACCESS_OTHER_NAMESPACE);
	ck_assert_int_eq(check(caller, inside(user(ALICE), 11, ALICE)), ACCESS_OTHER_NAMESPACE);
	ck_assert_int_eq(check(caller, inside(user(BOB), 10, BOB)), ACCESS_OTHER_NAMESPACE);
}
END_TEST

START_TEST(not_even_root_looks_out_of_a_pid_namespace)
{
	struct identity contained = root();

	contained.pid_ns.levels[contained.pid_ns.depth++].inode = 20;
	ck_assert_int_eq(check(contained, user(ALICE)), ACCESS_OUT_OF_SIGHT);
	ck_assert_int_eq(check(root(), contained), ACCESS_GRANTED);
}
END_TEST

START_TEST(a_job_reaches_no_further_than_its_first_process_even_for_root)
{
	ck_assert(admits(root(), user(ALICE), user(ALICE), false));
	ck_assert(!admits(root(), user(ALICE), root(), true));
	ck_assert(!admits(root(), user(ALICE), user(BOB), true));
	ck_assert(!admits(root(), user(ALICE), undumpable(user(ALICE)), true));
	ck_assert(admits(root(), root(), user(BOB), true));
}
END_TEST

START_TEST(an_undumpable_first_process_passes_on_only_what_it_has)
{
	struct identity first = undumpable(user(ALICE));

	ck_assert(admits(root(), first, first, true));
	ck_assert(!admits(root(), first, first, false));
	ck_assert(!admits(root(), first, capable(first, CAPABILITY(NET_RAW)), true));
	ck_assert(!admits(root(), first, user(BOB), true));
}
END_TEST

static bool reads_memory(struct identity owner, struct identity task, int ptrace_scope)
{
	return access_grants_memory(&(struct clearance){ service(), owner, task }, &task,
	                            ptrace_scope);
}

START_TEST(yama_keeps_memory_from_those_who_could_not_debug)
{
	struct identity alice = user(ALICE), contained = inside(user(SUBORDINATE), 7, ALICE);

	for (int scope = 0; scope <= 3; scope++) {
		ck_assert_int_eq(reads_memory(alice, alice, scope), scope < 2);
		ck_assert_int_eq(reads_memory(alice, contained, scope), scope < 3);
		ck_assert_int_eq(reads_memory(root(), alice, scope), scope < 3);
	}
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, yama_keeps_memory_from_those_who_could_not_debug);
	tcase_add_loop_test(tests, each_of_the_six_ids_must_be_the_callers, 0, ID_KINDS);
	tcase_add_test(tests, a_target_may_hold_no_capability_that_the_caller_lacks);
	tcase_add_test(tests, only_an_administrator_reaches_an_undumpable_target);
	tcase_add_test(tests, uid_0_without_capabilities_is_no_administrator);
	tcase_add_test(tests, the_maker_of_a_user_namespace_reaches_all_within_it);
	tcase_add_test(tests, capabilities_count_only_within_their_namespace);
	tcase_add_test(tests, not_even_root_looks_out_of_a_pid_namespace);
	tcase_add_test(tests, a_job_reaches_no_further_than_its_first_process_even_for_root);
	tcase_add_test(tests, an_undumpable_first_process_passes_on_only_what_it_has);
}
