/* SPDX-License-Identifier: MIT */

/* Any bytes as the memory of a CPython. tests/system/python_images.py gives real ones to begin
 * with. */

#include "fuzz.h"
#include "python-image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	python_image_interrogate(data, size, NULL);
	return 0;
}
