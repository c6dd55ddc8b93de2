/* SPDX-License-Identifier: MIT */

/* Stands in for NVML. The file $NVML_JOB holds the pid of its one user, and $NVML_FAULT a fault. */

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned job(void)
{
	FILE *file = fopen(getenv("NVML_JOB") ?: "", "re");
	char text[16] = "";

	if (file && (!fgets(text, sizeof(text), file) || fclose(file) != 0))
		return 0;
	return strtoul(text, NULL, 10);
}

int nvmlInit_v2(void)
{
	const char *fault = getenv("NVML_FAULT") ?: "";

	while (strcmp(fault, "hang") == 0)
		pause();
	if (strcmp(fault, "crash") == 0)
		raise(SIGKILL);
	return strcmp(fault, "fail") == 0 ? 9 : 0;
}

int nvmlDeviceGetCount_v2(unsigned *n)
{
	*n = 1;
	return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device)
{
	*device = device;
	return (int)index;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void *device, unsigned *n, uint64_t *processes)
{
	memcpy(processes, (uint64_t[]){ 1, 1 << 20, 0, job(), 3 << 20, 0 }, 6 * sizeof(uint64_t));
	*n = 2;
	return !device;
}

int nvmlDeviceGetProcessUtilization(void *device, uint64_t *samples, unsigned *n, uint64_t since)
{
	memcpy(samples, (uint64_t[]){ 1, since, 10, 0, job(), since, 75, 0 }, 8 * sizeof(uint64_t));
	*n = 2;
	return !device;
}
