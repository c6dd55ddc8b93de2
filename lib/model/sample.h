/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A sample record with its addresses given meaning. This is all that the analysers see of a target.
 * Each member needs a line in tape/entry.c.
 */

#include "model/record.h"

#define SAMPLE_ACCESSES_MAX 4
#define SAMPLE_BRANCHES_MAX 16
#define STACK_FRAMES_MAX 128

enum function_role {
	FUNCTION_WORK,
	FUNCTION_COMMUNICATION, /* moves data in an MPI runtime */
	FUNCTION_SPIN,          /* waits in an OpenMP or MPI runtime */
	FUNCTION_COLLECTOR,     /* of garbage */
	FUNCTION_DEVICE,        /* of the runtime of a GPU or its like */
	FUNCTION_DEVICE_WAIT,   /* one of those that returns when the device has finished */
};

/* One for each function of a process. It lasts until the process's analysis has ended. */
struct function {
	uint64_t code;  /* from the file's identity and the offset, so ranks and runs agree on it */
	uint64_t start; /* in this process; both 0 for the catch-all of code without known bounds */
	uint64_t end;
	const char
		*name; /* readable and never NULL: the symbol, else "library+0xoffset", or "jit" */
	const char *library;    /* the file's path, or NULL */
	const char *debug_file; /* the path of a missing file that would name it, or NULL */
	bool named;             /* by a symbol, or as a method of a class */
	bool system;            /* of the C library, or of a runtime such as OpenMP's */
	bool interpreted; /* its bounds are those of its bytecode, and `library` is its source */
	unsigned line;    /* where an interpreted one begins */
	enum function_role role;
};

/* How an address moves from one round of the innermost loop to the next. */
enum access_stride {
	ACCESS_STRIDE_UNKNOWN, /* no loop was seen, or it does not move */
	ACCESS_STRIDE_UNIT,
	ACCESS_STRIDE_WIDE,
	ACCESS_STRIDE_COMPUTED, /* from a load or a hash */
};

struct access {
	uint64_t address;
	uint64_t base;           /* of an operand with an index, often an array's start; else 0 */
	uint32_t site;           /* hash of the instruction's file-relative address */
	uint16_t latency_cycles; /* 0 unless precise */
	uint8_t size;
	bool read : 1;
	bool write : 1;
	bool precise : 1;    /* from hardware, not from decoding */
	unsigned level : 3;  /* enum memory_level */
	unsigned stride : 2; /* enum access_stride */
	bool real : 1;       /* of floating-point numbers; only for the target layer */
};

/* The instructions of the innermost loop, or else the straight run, around a sample. */
struct instruction_mix {
	uint8_t total;  /* 0 if nothing was decoded */
	uint8_t scalar; /* floating-point arithmetic */
	uint8_t vector;
	uint8_t multiplies; /* of those two; a fused multiply-add counts here and in `adds` */
	uint8_t adds;
	uint8_t memory;
	bool product;    /* it is the innermost loop of a matrix product */
	uint8_t singles; /* of the arithmetic, in single precision; only for the target layer */
};

/* Plain data, so analysers may keep copies. */
struct call;

struct sample {
	uint64_t time_ns;
	uint64_t ip;
	uint64_t code; /* the ip plus a constant for each file, page-aligned, that undoes ASLR */
	const struct function *function;    /* never NULL */
	const struct function *interpreted; /* the innermost such on its stack, where known */
	const struct call *call;            /* set by the engine, where there was a stack */
	uint64_t phase;                     /* 0 until the phase analyser has set it */
	pid_t tid;
	uint32_t weight_ns; /* the CPU time that it stands for; 0 if memory_only or asleep */
	bool kernel;
	bool memory_only;
	bool asleep;
	bool spinning;     /* in a function that spins, or called by one */
	bool for_device;   /* it spins for a device, or runs its kernels; not the host's work */
	bool copying;      /* perhaps at a string instruction; only for the session */
	bool inspected;    /* no sample, but the stack of a blocked thread that was looked at */
	bool interpreting; /* in the interpreter's own code */
	bool collecting;   /* garbage */
	bool subnormal;    /* a floating-point operand is */
	bool faulting;     /* in a page fault; set by the engine */
	uint8_t n_accesses;
	uint8_t n_branches;
	struct instruction_mix mix;
	struct access accesses[SAMPLE_ACCESSES_MAX];
	uint16_t branches[SAMPLE_BRANCHES_MAX]; /* hashes of file-relative branch addresses */
	float counters[RECORD_COUNTERS_MAX];
};

struct frame {
	const struct function *function;
	uint64_t ip; /* the return address, in all but the innermost frame */
	uint64_t sp; /* the stack pointer before its call; in the innermost frame, the sample's */
};

/*
 * A sample's call stack, innermost first. Frames beyond the sample's copy of the stack were read
 * from the process later. They are a true way to the last copied frame, if not surely this
 * sample's.
 */
struct stack {
	size_t depth;
	size_t copied; /* the frames that are not from such a read */
	bool complete; /* it reaches the thread's first function */
	struct frame frames[STACK_FRAMES_MAX];
};
