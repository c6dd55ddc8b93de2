/* SPDX-License-Identifier: MIT */
#pragma once

/* The general registers of the machine that phased is built for, and its calling convention. */

#include <stdint.h>

/* A bit for each register, and for the few values that are numbered after them. */
typedef uint64_t register_set;

#define REGISTER_BIT(number) ((register_set)1 << (number))

#if defined(__x86_64__)

/* In the order of their encoding: ax, cx, dx, bx, sp, bp, si, di, r8... */
#define RECORD_REGISTERS 16
#define RECORD_REGISTER_SP 4
#define RECORD_REGISTER_BP 5

/* Those that a callee preserves: bx, sp, bp and r12 to r15. */
#define FRAME_PRESERVED 0xf038U

/* What a call puts on the stack. */
#define FRAME_CALL_SIZE 8

/* Those that pass integers, in order. Further ones lie on the stack, 8 bytes each. */
#define FRAME_ARGUMENTS          \
	{                        \
		7, 6, 2, 1, 8, 9 \
	}

#define NATIVE_ELF_MACHINE EM_X86_64
#define NATIVE_SYSCALL_SIZE 2
#define NATIVE_ADDRESS_LIMIT (UINT64_C(1) << 47)

/* DWARF numbers the first eight in another order than the instruction encoding does. */
#define NATIVE_DWARF_REGISTERS         \
	{                              \
		0, 2, 1, 3, 6, 7, 5, 4 \
	}
#define NATIVE_DWARF_RETURN 16

#elif defined(__aarch64__)

/* x0 to x30, and sp. */
#define RECORD_REGISTERS 32
#define RECORD_REGISTER_SP 31
#define RECORD_REGISTER_BP 29

/* x19 to x29, and sp. A call leaves its return address in x30. */
#define FRAME_PRESERVED 0xbff80000U
#define FRAME_CALL_SIZE 0
#define FRAME_ARGUMENTS                \
	{                              \
		0, 1, 2, 3, 4, 5, 6, 7 \
	}

#define NATIVE_ELF_MACHINE EM_AARCH64
#define NATIVE_SYSCALL_SIZE 4

/* Unless a program asks for more. The bits above may hold a return address's signature. */
#define NATIVE_ADDRESS_LIMIT (UINT64_C(1) << 48)

#define NATIVE_DWARF_REGISTERS \
	{                      \
		0              \
	}
#define NATIVE_DWARF_RETURN 30

#else
#error "phased runs on x86-64 and arm64"
#endif
