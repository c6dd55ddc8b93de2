/* SPDX-License-Identifier: MIT */
/*
 * Each PMU is a directory. events/NAME holds terms such as "event=0xcd,umask=0x1,ldlat=3", and
 * format/TERM says which bits a term sets, such as "config:0-7,32-35".
 */

#include "kernel/pmu/machine.h"
#include "util/fd.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <perfmon/pfmlib_perf_event.h>
#include <unistd.h>

/* In cycles, and the same as perf's: it passes over the L1 and L2 hits, which are most loads. */
#define LOAD_LATENCY_MIN 30

static bool set_term(int pmu_fd, const char *term, uint64_t value, struct encoding *encoding)
{
	char path[NAME_MAX], format[128], *next;
	unsigned long word;

	snprintf(path, sizeof(path), "format/%s", term);
	if (file_read_text(pmu_fd, path, format, sizeof(format)) < 0 ||
	    strncmp(format, "config", strlen("config")) != 0)
		return false;
	word = strtoul(format + strlen("config"), &next, 10);
	if (word >= ELEMENTSOF(encoding->config) || *next != ':')
		return false;

	while (*next == ':' || *next == ',') {
		unsigned long low = strtoul(next + 1, &next, 10);
		unsigned long high = *next == '-' ? strtoul(next + 1, &next, 10) : low;

		for (unsigned long bit = low; bit <= high && bit < 64; bit++, value >>= 1) {
			encoding->config[word] &= ~(UINT64_C(1) << bit);
			encoding->config[word] |= (value & 1) << bit;
		}
	}
	return true;
}

static struct encoding read_event(int pmu_fd, uint32_t type, const char *path)
{
	struct encoding encoding = { .type = type };
	char text[256], *rest = text;

	encoding.known = file_read_text(pmu_fd, path, text, sizeof(text)) > 0;
	while (encoding.known && rest) {
		char *value = strsep(&rest, ",\n");
		const char *term = strsep(&value, "=");

		if (term[0])
			encoding.known = set_term(pmu_fd, term,
			                          value ? strtoull(value, NULL, 0) : 1, &encoding);
	}
	return encoding;
}

static struct core_pmu read_core(int pmu_fd)
{
	uint32_t type = file_read_number(pmu_fd, "type", 0);
	struct core_pmu core = {
		.type = type,
		.branch_stack = file_read_number(pmu_fd, "caps/branches", 0) > 0,
		.brs = read_event(pmu_fd, type, "events/branch-brs"),
		.loads = read_event(pmu_fd, type, "events/mem-loads"),
		.loads_aux = read_event(pmu_fd, type, "events/mem-loads-aux"),
		.stores = read_event(pmu_fd, type, "events/mem-stores"),
	};

	set_term(pmu_fd, "ldlat", LOAD_LATENCY_MIN, &core.loads);
	return core;
}

static void read_pmu(int pmu_fd, const char *name, struct pmu_machine *machine)
{
	if (streq(name, "ibs_op")) {
		machine->ibs = (struct encoding){ .known = true,
			                          .type = file_read_number(pmu_fd, "type", 0) };
		machine->ibs_filtered = machine->ibs;
		machine->ibs_filtered.known = set_term(pmu_fd, "swfilt", 1, &machine->ibs_filtered);
	} else if (streq(name, "cpu") || faccessat(pmu_fd, "cpus", F_OK, 0) == 0) {
		char cpus[8];

		/* A kind of core may be switched off, and then lists no CPUs. */
		if (file_read_text(pmu_fd, "cpus", cpus, sizeof(cpus)) != 1 &&
		    machine->n_cores < MACHINE_CORES_MAX)
			machine->cores[machine->n_cores++] = read_core(pmu_fd);
	}
}

/* By name, because the code that meant "conditional" until Skylake means "taken" since. */
static struct encoding find_conditional_branches(void)
{
	static const char *const names[] = {
		"BR_INST_RETIRED:COND",
		"BR_INST_RETIRED:CONDITIONAL",
		"RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS",
		"BR_RETIRED",
	};
	struct encoding encoding = { 0 };

	FOREACH(name, names, ELEMENTSOF(names))
		if (encoding_from_name(*name, &encoding, NULL) == 0)
			break;
	return encoding;
}

static int compare_cores(const void *left, const void *right)
{
	const struct core_pmu *a = left, *b = right;

	return COMPARE(a->type, b->type);
}

void pmu_machine_read(const char *sysfs, struct pmu_machine *ret)
{
	CLEANUP(closedirp) DIR *directory = opendir(sysfs);
	const struct dirent *entry;

	*ret = (struct pmu_machine){ 0 };
	while (directory && (entry = readdir(directory))) {
		CLEANUP(closep)
		int pmu_fd = openat(dirfd(directory), entry->d_name, O_PATH | O_CLOEXEC);

		if (pmu_fd >= 0)
			read_pmu(pmu_fd, entry->d_name, ret);
	}
	qsort(ret->cores, ret->n_cores, sizeof(ret->cores[0]), compare_cores);

	/* A name has one encoding, and the kinds of core in a hybrid CPU would need one each. */
	if (ret->n_cores == 1)
		ret->conditional_branches = find_conditional_branches();
}

/* Without any such CPU it is missing, empty or "(null)". */
bool pmu_machine_is_tickless(const char *path)
{
	char cpus[8];

	return file_read_text(AT_FDCWD, path, cpus, sizeof(cpus)) > 0 &&
	       isdigit((unsigned char)cpus[0]);
}

int encoding_from_name(const char *name, struct encoding *ret, struct error *error)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t argument = { .attr = &attr, .size = sizeof(argument) };
	int r = pfm_initialize();

	if (r == PFM_SUCCESS)
		r = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
		                              &argument);
	if (r != PFM_SUCCESS)
		return error_set(error, -EINVAL,
		                 "--events: '%s': %s; use a name that libpfm4 has for this CPU, "
		                 "or a generic one such as instructions or page-faults",
		                 name, pfm_strerror(r));
	*ret = (struct encoding){
		.known = true,
		.type = attr.type,
		.config = { attr.config, attr.config1, attr.config2 },
		.exclude_user = attr.exclude_user,
		.exclude_kernel = attr.exclude_kernel,
	};
	return 0;
}
