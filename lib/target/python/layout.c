/* SPDX-License-Identifier: MIT */
#include "target/python/layout.h"

extern const struct py_layout py_layout_3_9, py_layout_3_10, py_layout_3_11, py_layout_3_12,
	py_layout_3_13, py_layout_3_13t, py_layout_3_14, py_layout_3_14t, py_layout_3_15;

const struct py_layout *py_layout_find(unsigned minor, bool free_threaded)
{
	static const struct py_layout *const known[] = {
		&py_layout_3_9,  &py_layout_3_10,  &py_layout_3_11,
		&py_layout_3_12, &py_layout_3_13,  &py_layout_3_13t,
		&py_layout_3_14, &py_layout_3_14t, &py_layout_3_15,
	};

	FOREACH(layout, known, ELEMENTSOF(known))
		if ((*layout)->minor == minor && (*layout)->free_threaded == free_threaded)
			return *layout;
	return NULL;
}
