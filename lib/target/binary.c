/* SPDX-License-Identifier: MIT */
#include "target/binary.h"
#include "util/fd.h"
#include "util/hash.h"
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Linkers make about a dozen, and every look walks them. */
#define SEGMENTS_MAX 256

/* libelf copies a misaligned section, and the search for a build id reads every note. */
#define NOTE_SIZE_MAX MIB

#define COPY_SIZE_MAX MIB

void binary_free(struct binary *binary)
{
	if (!binary)
		return;

	symbols_done(&binary->functions);
	symbols_done(&binary->variables);
	frames_done(&binary->frames);
	lines_done(&binary->lines);
	binary_free(binary->debug);
	free(binary->debug_missing);
	elf_end(binary->elf);
	if (binary->bytes)
		munmap(binary->bytes, binary->size);
	closep(&binary->fd);
	free(binary);
}

static bool holds(const struct binary *binary, uint64_t offset, uint64_t size)
{
	return offset <= binary->size && size <= binary->size - offset;
}

/* With 65,280 sections or more the count moves elsewhere, and libelf would allocate by it. */
static bool header_is_sound(const struct binary *binary, const Elf64_Ehdr *header)
{
	return holds(binary, 0, sizeof(*header)) && memcmp(header, ELFMAG, SELFMAG) == 0 &&
	       header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
	       (header->e_shnum > 0 || header->e_shoff == 0) && header->e_shoff % 8 == 0 &&
	       header->e_phnum <= SEGMENTS_MAX && header->e_phoff % 8 == 0 &&
	       holds(binary, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
}

static bool notes_are_small(const struct binary *binary)
{
	uint64_t size = 0;

	FOREACH(segment, binary->segments, binary->n_segments)
		if (segment->p_type == PT_NOTE)
			size += MIN(segment->p_filesz, NOTE_SIZE_MAX);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);

		if (header && header->sh_type == SHT_NOTE)
			size += MIN(header->sh_size, NOTE_SIZE_MAX);
	}
	return size < NOTE_SIZE_MAX;
}

static int parse(struct binary *binary)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)binary->bytes;
	const void *id;
	ssize_t id_size;

	if (!header_is_sound(binary, header))
		return -ENOEXEC;

	elf_version(EV_CURRENT);
	binary->elf = elf_memory((char *)binary->bytes, binary->size);
	if (!binary->elf)
		return -ENOEXEC;

	binary->decodable = header->e_machine == NATIVE_ELF_MACHINE;
	binary->segments = (const Elf64_Phdr *)(binary->bytes + header->e_phoff);
	binary->n_segments = header->e_phnum;
	binary->start = UINT64_MAX;
	FOREACH(segment, binary->segments, binary->n_segments)
		if (segment->p_type == PT_LOAD) {
			binary->start = MIN(binary->start, segment->p_vaddr);
			binary->end = MAX(binary->end, segment->p_vaddr + segment->p_memsz);
		}

	id_size = notes_are_small(binary) ? dwelf_elf_gnu_build_id(binary->elf, &id) : 0;
	if (id_size > 0) {
		binary->build_id = id;
		binary->build_id_size = id_size;
		binary->identity = hash_bytes(id, id_size);
	} else {
		binary->identity = hash_bytes(binary->bytes, MIN(binary->size, 4 * KIB));
	}
	return 0;
}

static uint64_t key_of(const struct stat *status)
{
	return hash_pair(hash_pair(hash_pair(status->st_dev, status->st_ino), status->st_size),
	                 hash_pair(status->st_mtim.tv_sec, status->st_mtim.tv_nsec));
}

int binary_key(int fd, uint64_t *ret)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -ENOEXEC;

	*ret = key_of(&status);
	return 0;
}

static struct binary *binary_new(int fd, size_t size)
{
	struct binary *binary = calloc(1, sizeof(*binary));
	void *bytes;

	if (!binary)
		return NULL;

	bytes = fd >= 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0)
	                : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
	                       0);
	if (bytes == MAP_FAILED) {
		free(binary);
		return NULL;
	}
	*binary = (struct binary){ .fd = -1, .bytes = bytes, .size = size };
	return binary;
}

int binary_open(int fd, struct binary **ret)
{
	CLEANUP(closep) int owned_fd = fd;
	CLEANUP(binary_freep) struct binary *binary = NULL;
	struct stat status;
	int r;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return -ENOEXEC;

	binary = binary_new(fd, status.st_size);
	if (!binary)
		return -ENOMEM;

	binary->fd = TAKE_FD(owned_fd);
	binary->key = key_of(&status);
	r = parse(binary);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(binary);
	return 0;
}

int binary_copy(int memory_fd, uint64_t address, size_t size, struct binary **ret)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	int r;

	if (size > COPY_SIZE_MAX)
		return -EFBIG;

	binary = binary_new(-1, size);
	if (!binary)
		return -ENOMEM;
	if (pread(memory_fd, binary->bytes, size, address) != (ssize_t)size)
		return -EIO;

	binary->key = hash_bytes(binary->bytes, size);
	r = parse(binary);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(binary);
	return 0;
}

bool binary_look(struct binary *binary)
{
	struct stat status;

	if (binary->fd < 0)
		return true;
	if (binary->debug && !binary_look(binary->debug))
		return false;
	binary->looked = true;
	return fstat(binary->fd, &status) == 0 && (uint64_t)status.st_size >= binary->size;
}

void binary_release(struct binary *binary)
{
	if (binary->debug)
		binary_release(binary->debug);
	if (binary->fd >= 0 && binary->looked)
		madvise(binary->bytes, binary->size, MADV_DONTNEED);
	binary->looked = false;
}

/* Returns how many bytes of the segment follow the address. */
static uint64_t locate(const struct binary *binary, uint64_t address, uint64_t *ret_offset)
{
	FOREACH(segment, binary->segments, binary->n_segments) {
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
		    holds(binary, segment->p_offset, segment->p_filesz)) {
			*ret_offset = segment->p_offset + within;
			return segment->p_filesz - within;
		}
	}
	return 0;
}

const void *binary_bytes(const struct binary *binary, uint64_t address, uint64_t size)
{
	uint64_t offset = 0;

	return locate(binary, address, &offset) >= MAX(size, 1) ? binary->bytes + offset : NULL;
}

size_t binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = 0, available = locate(binary, address, &offset);
	ssize_t n = MIN(size, available);

	if (binary->fd >= 0)
		n = pread(binary->fd, buffer, n, offset);
	else
		memcpy(buffer, binary->bytes + offset, n);
	return MAX(n, 0);
}

const Elf64_Shdr *binary_section(const struct binary *binary, const char *name)
{
	Elf *elf = binary->elf;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return NULL;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);

		if (header && streq(elf_strptr(elf, names, header->sh_name), name))
			return header;
	}
	return NULL;
}

const Elf64_Phdr *binary_code_segment(const struct binary *binary, uint64_t offset, uint64_t size)
{
	FOREACH(segment, binary->segments, binary->n_segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    segment->p_offset < offset + size &&
		    offset < segment->p_offset + segment->p_filesz)
			return segment;
	return NULL;
}

bool binary_has_build_id(const struct binary *binary, const uint8_t *id, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (id[i] != (i < binary->build_id_size ? binary->build_id[i] : 0))
			return false;
	return binary->build_id_size > 0;
}
