/* SPDX-License-Identifier: MIT */
#include "cli.h"
#include "forecast/network.h"
#include "machine/file.h"
#include "machine/measure.h"
#include "offload/devices.h"
#include "offload/helper.h"
#include "output.h"
#include "view/text.h"
#include <getopt.h>
#include <math.h>

static int help(void)
{
	puts("Usage: phasectl calibrate [OPTIONS]\n\n"
	     "Measure this machine, for 'model', 'skeleton' and 'offload'. Let nothing else run.\n"
	     "Under mpirun, it also measures messages between the first and the last rank.\n\n"
	     "  -o, --output FILE  write the figures there (~/.cache/phased/machine.json)\n"
	     "  --network          also learn what ONNX Runtime's operators cost, in 40 s\n"
	     "  --timeout TIME     give up on an OpenCL driver after that (60s)\n"
	     "  --json             print them as that file has them\n"
	     "  -h, --help         print this");
	return EXIT_SUCCESS;
}

static void print_level(const char *name, double bytes, struct machine_sweep sweep)
{
	printf("%-12s %10s %7.1f GB/s %7.1f ns\n", name, format_bytes(bytes).text,
	       sweep.bytes_per_ns, sweep.latency_ns);
}

static void print_machine(const struct machine *machine)
{
	printf("%s, %.0f cores; figures are for one\n\n", phrase_format("%s", machine->cpu).text,
	       machine->cores);
	printf("%-12s %10s %12s %10s\n", "", "SIZE", "BANDWIDTH", "LATENCY");
	for (size_t i = 0; i < machine->n_caches; i++)
		print_level(phrase_format("L%zu cache", i + 1).text, machine->cache_bytes[i],
		            machine_sweep_at(machine, machine->cache_bytes[i] / 4));
	print_level("memory", machine->memory_bytes, machine->sweeps[machine->n_sweeps - 1]);

	printf("\nall cores    %.1f GB/s from memory\n", machine->shared_bytes_per_ns);
	printf("arithmetic   %.1f GFLOP/s scalar, %.1f GFLOP/s in vectors of doubles\n",
	       machine->scalar_flops_per_ns, machine->vector_flops_per_ns);
	printf("page fault   %s\n", format_duration(machine->fault_ns).text);
	if (isnan(machine->message_ns))
		puts("messages     are measured by 'mpirun -n 2 phasectl calibrate'");
	else
		printf("messages     %s and %.2f GB/s\n", format_duration(machine->message_ns).text,
		       machine->message_bytes_per_ns);
}

static int learn_operators(const struct cli *cli, const char *path)
{
	CLEANUP(freep) char *kept = path ? NULL : machine_default_path();

	fflush(stdout);
	return network_run(cli, (const char *[]){ "calibrate", path ?: kept, NULL });
}

static int calibrate(const struct cli *cli, const char *path, bool network, double timeout_ns)
{
	json_auto_t *object = NULL, *devices = NULL;
	double message_ns, message_bytes_per_ns;
	struct machine machine;
	struct error error;
	int r = machine_measure_messages(&message_ns, &message_bytes_per_ns, &error);

	if (r <= 0)
		return r < 0 ? cli_fail("%s", error.message) : EXIT_SUCCESS;

	r = output_check("calibrate", path, CONTENT_OTHER);
	if (r != EXIT_SUCCESS)
		return r;
	if (machine_measure(&machine, &error) < 0)
		return cli_fail("%s", error.message);

	machine.message_ns = message_ns;
	machine.message_bytes_per_ns = message_bytes_per_ns;
	object = machine_to_json(&machine);
	devices = devices_measure(timeout_ns, &error);
	if (devices)
		json_object_set(object, "devices", devices);
	r = machine_write(path, object);
	if (r != EXIT_SUCCESS || streq(path, "-"))
		return r;
	if (cli->json) {
		r = cli_print_json(json_incref(object));
	} else {
		print_machine(&machine);
		devices_print(devices, error.message);
	}
	return r == EXIT_SUCCESS && network ? learn_operators(cli, path) : r;
}

int command_calibrate(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },  { "network", no_argument, NULL, 'n' },
		{ "timeout", required_argument, NULL, 't' }, { "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },          { 0 },
	};
	const char *path = NULL;
	struct cli own = *cli;
	bool network = false;
	double timeout_ns = HELPER_TIMEOUT_NS;

	for (int c; (c = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
		switch (c) {
		case 'o':
			path = optarg;
			break;
		case 'j':
			own.json = true;
			break;
		case 'n':
			network = true;
			break;
		case 't':
			if (helper_parse_timeout("calibrate", optarg, &timeout_ns) != 0)
				return EXIT_USAGE;
			break;
		case 'h':
			return help();
		default:
			return cli_bad_option("calibrate", c, argv);
		}
	}
	if (optind < argc)
		return cli_usage("calibrate", "it takes no arguments; name a file with -o");
	if (network && streq(path, "-"))
		return cli_usage("calibrate",
		                 "--network needs a file to add to, not standard output");
	return calibrate(&own, path, network, timeout_ns);
}
