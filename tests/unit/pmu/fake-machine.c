/* SPDX-License-Identifier: MIT */
#include "fake-machine.h"
#include "test.h"
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define IBS_TYPE 11

#define INTEL(pmu, type)                                                                    \
	pmu "/type " type, pmu "/format/event config:0-7", pmu "/format/umask config:8-15", \
		pmu "/format/ldlat config1:0-15", pmu "/caps/branches 32"
#define LOADS(pmu) pmu "/events/mem-loads event=0xcd,umask=0x1,ldlat=3"
#define GOLDEN_COVE(pmu)                                                            \
	INTEL(pmu, "4"), LOADS(pmu), pmu "/events/mem-stores event=0xcd,umask=0x2", \
		pmu "/events/mem-loads-aux event=0x03,umask=0x82"
#define SKYLAKE INTEL("cpu", "4"), LOADS("cpu"), "cpu/events/mem-stores event=0xd0,umask=0x82"
#define ZEN                                                                        \
	"cpu/type 4", "cpu/format/event config:0-7,32-35", "cpu/caps/branches 16", \
		"ibs_op/type 11", "ibs_op/format/cnt_ctl config:19"

static const struct {
	const char *libpfm_name;
	const char *files[24]; /* a path, a space and the content */
} machines[] = {
	[FAKE_VIRTUAL] = { NULL, { "software/type 1", "breakpoint/type 5" } },
	[FAKE_SKYLAKE] = { "skl", { SKYLAKE, "uncore_imc/type 12", "uncore_imc/cpumask 0" } },
	[FAKE_ICE_LAKE] = { "icl", { SKYLAKE } },
	[FAKE_SAPPHIRE_RAPIDS] = { "spr", { GOLDEN_COVE("cpu") } },
	[FAKE_ALDER_LAKE] = { NULL,
	                      { INTEL("cpu_atom", "10"), "cpu_atom/cpus 16-23",
	                        "cpu_atom/events/mem-loads event=0xd0,umask=0x5,ldlat=3",
	                        "cpu_atom/events/mem-stores event=0xd0,umask=0x6",
	                        GOLDEN_COVE("cpu_core"), "cpu_core/cpus 0-15" } },
	[FAKE_ZEN_3] = { "amd64_fam19h_zen3", { ZEN, "cpu/events/branch-brs event=0xc4" } },
	[FAKE_ZEN_4] = { "amd64_fam19h_zen4", { ZEN, "ibs_op/format/swfilt config2:0" } },
};

static void write_file(const char *root, const char *entry)
{
	const char *content = strchr(entry, ' ');
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%.*s", root, (int)(content - entry), entry);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = 0;
		mkdir(path, 0700);
	}
	file = fopen(path, "we");
	ck_assert_ptr_nonnull(file);
	fprintf(file, "%s\n", content + 1);
	fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int open_ibs(const struct fake *fake, const struct pmu_group *group,
                    const struct perf_event_attr *attr)
{
	bool filtered = attr->config2 & 1;

	if (attr->exclude_guest || attr->exclude_host || attr->exclude_idle ||
	    (!filtered && (attr->exclude_kernel || attr->exclude_hv)) ||
	    (fake->ibs_needs_cpu && !group->system_wide) || attr->sample_period % 16 != 0)
		return -EINVAL;
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? -EOPNOTSUPP : 0;
}

static int open_loads(const struct fake *fake, const struct pmu_group *group,
                      const struct perf_event_attr *attr)
{
	if (fake->cpu != FAKE_SAPPHIRE_RAPIDS && fake->cpu != FAKE_ALDER_LAKE)
		return 0;
	if (attr->precise_ip == 3)
		return -EINVAL;
	return group->events[0].config == 0x8203 ? 0 : -ENODATA;
}

static int open_event(const struct fake *fake, const struct pmu_group *group,
                      const struct perf_event_attr *attr)
{
	if (fake->paranoid > 2 || (fake->paranoid == 2 && !attr->exclude_kernel))
		return -EACCES;
	if (attr->use_clockid != group->events[0].use_clockid)
		return -EINVAL;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	if (fake->cpu == FAKE_VIRTUAL)
		return -ENOENT;
	if (fake->hardware_error)
		return fake->hardware_error;
	if (attr->type == IBS_TYPE)
		return open_ibs(fake, group, attr);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return fake->stack_error;
	if (attr->config == 0x1cd)
		return open_loads(fake, group, attr);
	if (attr->config == 0x2cd)
		return fake->store_error;
	return (attr->config & 0xff) == 0xc4 ? fake->branch_error : 0;
}

static int open_group(struct trial *trial, const struct pmu_group *group)
{
	const struct fake *fake = CONTAINER_OF(trial, struct fake, trial);
	int r = fake->group_size_max && group->n_events > fake->group_size_max ? -EINVAL : 0;

	for (size_t i = 0; i < group->n_events && r == 0; i++)
		r = open_event(fake, group, &group->events[i]);
	return r;
}

int fake_choose(struct fake *fake, struct pmu_plan *ret, struct error *error)
{
	char root[] = "/tmp/phased-sysfs-XXXXXX", text[64];
	struct pmu_machine machine;

	ck_assert_ptr_nonnull(mkdtemp(root));
	for (const char *const *file = machines[fake->cpu].files; *file; file++)
		write_file(root, *file);
	if (machines[fake->cpu].libpfm_name)
		setenv("LIBPFM_FORCE_PMU", machines[fake->cpu].libpfm_name, true);
	pmu_machine_read(root, &machine);
	snprintf(text, sizeof(text), "nohz_full %s", fake->nohz_full ?: "(null)");
	write_file(root, text);
	snprintf(text, sizeof(text), "%s/nohz_full", root);
	machine.tickless = pmu_machine_is_tickless(text);
	nftw(root, remove_entry, 4, FTW_DEPTH);

	fake->trial.run = open_group;
	return pmu_choose(&machine, &fake->options, fake->allow_system_wide, &fake->trial, ret,
	                  error);
}
