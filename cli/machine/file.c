/* SPDX-License-Identifier: MIT */
#include "machine/file.h"
#include "cli.h"
#include "machine/measure.h"
#include "output.h"
#include "session/host.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define FILE_SIZE_MAX (16 * MIB)

#define FIGURE(member)                                    \
	{                                                 \
#member, offsetof(struct machine, member) \
	}

/* The last two are optional. */
static const struct figure {
	const char *key;
	size_t offset;
} figures[] = {
	FIGURE(cores),
	FIGURE(memory_bytes),
	FIGURE(scalar_flops_per_ns),
	FIGURE(vector_flops_per_ns),
	FIGURE(page_bytes),
	FIGURE(fault_ns),
	FIGURE(shared_bytes_per_ns),
	FIGURE(message_ns),
	FIGURE(message_bytes_per_ns),
};

char *machine_default_path(void)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	bool is_set = cache && *cache;
	char *path;

	if (!is_set && !(home && *home))
		return NULL;
	return asprintf(&path, "%s%s/phased/machine.json", is_set ? cache : home,
	                is_set ? "" : "/.cache") < 0
	               ? NULL
	               : path;
}

static json_t *number_json(double value)
{
	return value == rint(value) ? json_integer(llrint(value)) : json_real(value);
}

json_t *machine_to_json(const struct machine *machine)
{
	json_t *object = json_pack("{si ss}", "format", FORMAT, "cpu", machine->cpu);
	json_t *caches = json_array(), *sweeps = json_array();

	FOREACH(figure, figures, ELEMENTSOF(figures))
		json_object_set_new(
			object, figure->key,
			number_json(*(const double *)((const char *)machine + figure->offset)));
	FOREACH(bytes, machine->cache_bytes, machine->n_caches)
		json_array_append_new(caches, number_json(*bytes));
	FOREACH(sweep, machine->sweeps, machine->n_sweeps)
		json_array_append_new(sweeps,
		                      json_pack("{so sf sf}", "bytes", number_json(sweep->bytes),
		                                "bytes_per_ns", sweep->bytes_per_ns, "latency_ns",
		                                sweep->latency_ns));
	json_object_set_new(object, "cache_bytes", caches);
	json_object_set_new(object, "sweeps", sweeps);
	return object;
}

/* Editors on Windows begin a file with a byte order mark. */
static json_t *load(const char *path, json_error_t *error)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	struct stat status;

	error->text[0] = '\0';
	if (!file || fstat(fileno(file), &status) < 0)
		return NULL;
	if ((uint64_t)status.st_size > FILE_SIZE_MAX || S_ISDIR(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EFBIG;
		return NULL;
	}
	(void)!fscanf(file, "\xef\xbb\xbf");
	return json_loadf(file, 0, error);
}

static bool take(const json_t *value, double *ret)
{
	*ret = json_is_number(value) ? json_number_value(value) : NAN;
	return *ret >= 1e-9 && *ret < 1e18;
}

/* Returns the key that is missing or wrong, or NULL. */
static const char *from_json(const json_t *object, struct machine *ret)
{
	const json_t *caches = json_object_get(object, "cache_bytes");
	const json_t *sweeps = json_object_get(object, "sweeps");

	*ret = (struct machine){ .n_caches = json_array_size(caches),
		                 .n_sweeps = json_array_size(sweeps) };
	text_copy(ret->cpu, sizeof(ret->cpu), json_string_value(json_object_get(object, "cpu")));
	if (!ret->cpu[0])
		return "cpu";
	FOREACH(figure, figures, ELEMENTSOF(figures)) {
		const json_t *value = json_object_get(object, figure->key);

		if (!take(value, (double *)((char *)ret + figure->offset)) &&
		    (value || figure < figures + ELEMENTSOF(figures) - 2))
			return figure->key;
	}
	if (isnan(ret->message_ns) != isnan(ret->message_bytes_per_ns))
		return isnan(ret->message_ns) ? "message_ns" : "message_bytes_per_ns";

	for (size_t i = 0; i < ret->n_caches; i++)
		if (i == MACHINE_CACHES_MAX ||
		    !take(json_array_get(caches, i), &ret->cache_bytes[i]))
			return "cache_bytes";
	if (ret->n_sweeps == 0 || ret->n_sweeps > MACHINE_SWEEPS_MAX)
		return "sweeps";
	FOREACH(sweep, ret->sweeps, ret->n_sweeps) {
		const json_t *item = json_array_get(sweeps, sweep - ret->sweeps);

		if (!take(json_object_get(item, "bytes"), &sweep->bytes) ||
		    !take(json_object_get(item, "bytes_per_ns"), &sweep->bytes_per_ns) ||
		    !take(json_object_get(item, "latency_ns"), &sweep->latency_ns) ||
		    (sweep > ret->sweeps && sweep->bytes <= sweep[-1].bytes))
			return "sweeps";
	}
	return NULL;
}

int machine_read_all(const char *path, struct machine *ret, json_t **ret_object)
{
	json_error_t error;
	json_auto_t *object = load(path, &error);
	const json_t *format = json_object_get(object, "format");
	const char *wrong;

	if (!object && !error.text[0])
		return cli_fail("cannot read %s: %m; 'phasectl calibrate -o FILE' writes one",
		                path);
	if (!object)
		return cli_fail(
			"%s:%d is no machine file: %s; 'phasectl calibrate -o FILE' writes one",
			path, error.line, error.text);
	if (json_is_integer(format) && json_integer_value(format) != FORMAT)
		return cli_fail(
			"%s is a machine file of version %lld, and this phased reads version %d; upgrade it, or run 'phasectl calibrate' again",
			path, (long long)json_integer_value(format), FORMAT);

	wrong = json_is_integer(format) ? from_json(object, ret) : "format";
	if (wrong)
		return cli_fail(
			"%s is no machine file: \"%s\" is missing or wrong; 'phasectl calibrate -o FILE' writes one",
			path, wrong);
	*ret_object = TAKE_PTR(object);
	return EXIT_SUCCESS;
}

int machine_read(const char *path, struct machine *ret)
{
	json_auto_t *object = NULL;

	return machine_read_all(path, ret, &object);
}

static void make_folders(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
}

/* Those that were measured have an index, and are replaced. */
static void keep_written_devices(json_t *devices, const json_t *old)
{
	json_t *device;
	size_t i;

	json_array_foreach(old, i, device)
		if (!json_object_get(device, "index"))
			json_array_append(devices, device);
}

int machine_write(const char *path, json_t *fresh)
{
	CLEANUP(freep) char *kept = path ? NULL : machine_default_path();
	CLEANUP(fclosep) FILE *file = NULL;
	json_auto_t *object = json_deep_copy(fresh), *old = NULL;
	json_error_t error;

	if (!path && !kept)
		return cli_fail("neither HOME nor XDG_CACHE_HOME is set; name a file with -o");
	if (kept)
		make_folders(kept);

	path = path ?: kept;
	old = !streq(path, "-") && access(path, R_OK) == 0 ? load(path, &error) : NULL;
	if (json_equal(json_object_get(old, "cpu"), json_object_get(object, "cpu")) &&
	    json_equal(json_object_get(old, "format"), json_object_get(object, "format"))) {
		keep_written_devices(json_object_get(object, "devices"),
		                     json_object_get(old, "devices"));
		json_object_update_missing(object, old);
	}
	if (output_create("calibrate", path, CONTENT_OTHER, &file) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (json_dumpf(object, file, JSON_INDENT(1) | JSON_REAL_PRECISION(9)) < 0 ||
	    fputc('\n', file) == EOF || fflush(file) != 0)
		return cli_fail("cannot write %s: %m", path);
	return EXIT_SUCCESS;
}

/* What is measured here is not kept: the machine may be busy, which the user has not been asked. */
int machine_for_cpu(const char *cpu, struct machine *ret)
{
	CLEANUP(freep) char *path = machine_default_path();
	char own[sizeof(ret->cpu)];
	struct error error;

	if (path && access(path, F_OK) == 0 && machine_read(path, ret) == EXIT_SUCCESS &&
	    streq(ret->cpu, cpu))
		return EXIT_SUCCESS;

	ret->n_sweeps = 0;
	host_cpu(own, sizeof(own));
	if (!streq(own, cpu))
		return EXIT_SUCCESS;

	cli_warn(
		"measuring this machine; 'phasectl calibrate' does that once, and keeps the figures");
	return machine_measure(ret, &error) < 0 ? cli_fail("%s", error.message) : EXIT_SUCCESS;
}

int machine_fail_foreign(const char *log, const char *cpu)
{
	return cli_fail(
		"%s was written on another CPU (%s); run 'phasectl calibrate -o FILE' there, and give that to --measured-on",
		log, cpu ?: "unknown");
}
