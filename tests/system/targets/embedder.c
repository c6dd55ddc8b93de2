/* SPDX-License-Identifier: MIT */

/* A program of another name that loads Python and runs a script: embedder LIBRARY SCRIPT. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	int (*run)(FILE *, const char *, void *);
	void (*initialize)(void);

	if (!library)
		return EXIT_FAILURE;

	initialize = dlsym(library, "Py_Initialize");
	run = dlsym(library, "PyRun_AnyFileFlags");
	initialize();
	return run(fopen(argv[2], "re"), argv[2], NULL);
}
