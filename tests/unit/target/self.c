/* SPDX-License-Identifier: MIT */
#include "self.h"
#include "kernel/proc.h"
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int open_proc(struct target_reader *reader, pid_t pid, enum proc_file file)
{
	CONTAINER_OF(reader, struct self, reader)->maps_opened += file == PROC_FILE_MAPS;
	return open(file == PROC_FILE_MAPS ? "/proc/self/maps" : "/proc/self/mem",
	            O_RDONLY | O_CLOEXEC);
}

static int open_mapped(struct target_reader *reader, pid_t pid, const struct record_mmap *mmap)
{
	if (CONTAINER_OF(reader, struct self, reader)->deny_files)
		return -EACCES;
	return open(mmap->path, O_RDONLY | O_CLOEXEC);
}

static size_t open_debug(struct target_reader *reader, pid_t pid, const struct record_mmap *mmap,
                         const struct debuglink *link, int ret[static DEBUGLINK_PLACES])
{
	int n = proc_open_debug(pid, pid, mmap->start, mmap->end, link, ret);

	return MAX(n, 0);
}

void self_init(struct self *self)
{
	*self = (struct self){ .reader = {
				       .open_proc = open_proc,
				       .open_mapped = open_mapped,
				       .open_debug = open_debug,
			       } };
	catalog_init(&self->catalog);
	self->space = space_new(getpid(), &self->reader, &self->catalog, NULL);
}

void self_done(struct self *self)
{
	space_free(self->space);
	catalog_done(&self->catalog);
}

void self_capture_context(struct self *self, const ucontext_t *context)
{
	static const int order[RECORD_REGISTERS] = {
		REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
		REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
	};
	ssize_t size;

	for (size_t i = 0; i < RECORD_REGISTERS; i++)
		self->registers[i] = context->uc_mcontext.gregs[order[i]];

	/* Through the kernel, which stops at the stack's end and which no sanitiser checks. */
	size = space_read(self->space, self->registers[RECORD_REGISTER_SP], self->stack_copy,
	                  sizeof(self->stack_copy));
	self->record.sample = (struct record_sample){
		.ip = context->uc_mcontext.gregs[REG_RIP],
		.registers = self->registers,
		.stack = self->stack_copy,
		.stack_size = MAX(size, 0),
	};
}

__attribute__((noinline)) void self_capture(struct self *self)
{
	ucontext_t context = { 0 };

	getcontext(&context);
	self_capture_context(self, &context);
}

void self_resolve(struct self *self)
{
	resolve_sample(self->space, &self->record, &self->sample, &self->stack);
}

const struct sample *self_sample_at(struct self *self, const void *code)
{
	self->record.sample =
		(struct record_sample){ .ip = (uintptr_t)code, .registers = self->registers };
	self_resolve(self);
	return &self->sample;
}
