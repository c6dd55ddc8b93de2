/* SPDX-License-Identifier: MIT */
#pragma once

/* Stripping leaves C++'s tables of virtual functions, and the name of the class of each. */

#include "target/binary.h"

/* "Solver::method4", for the fourth in a table of that class. Call binary_look() first. */
bool classes_name_method(const struct binary *binary, uint64_t function, char *name, size_t size);
