/* SPDX-License-Identifier: MIT */
#include "target/debug.h"
#include "util/fd.h"
#include <unistd.h>
#include <zlib.h>

/* Only a binary without a build id is matched by the checksum, which takes about 1 ms a MiB. */
#define CHECKED_SIZE_MAX (512 * MIB)

/* The section holds a file name, zeros up to a multiple of four bytes, and that file's CRC-32. */
static bool read_link(const struct binary *binary, char name[static NAME_MAX + 1],
                      uint32_t *ret_crc)
{
	const Elf64_Shdr *section = binary_section(binary, ".gnu_debuglink");
	char bytes[NAME_MAX + 1 + sizeof(*ret_crc)];
	size_t size = section ? section->sh_size : 0;

	if (size <= sizeof(*ret_crc) || size > sizeof(bytes) ||
	    pread(binary->fd, bytes, size, (off_t)section->sh_offset) != (ssize_t)size)
		return false;

	size -= sizeof(*ret_crc);
	memcpy(ret_crc, bytes + size, sizeof(*ret_crc));
	memcpy(name, bytes, size);
	name[size - 1] = '\0';
	return true;
}

bool debug_wanted(const struct binary *binary, struct debuglink *ret)
{
	uint32_t crc;

	if (binary->fd < 0 || binary_section(binary, ".debug_line"))
		return false;

	*ret = (struct debuglink){ 0 };
	if (binary->build_id && binary->build_id_size <= sizeof(ret->build_id)) {
		ret->build_id_size = binary->build_id_size;
		memcpy(ret->build_id, binary->build_id, ret->build_id_size);
	}
	return read_link(binary, ret->name, &crc) || ret->build_id_size > 0;
}

static bool belongs(const struct binary *binary, const struct binary *debug)
{
	char name[NAME_MAX + 1];
	uint32_t crc;

	if (debug->key == binary->key)
		return false;
	if (binary->build_id)
		return debug->build_id_size == binary->build_id_size &&
		       binary_has_build_id(debug, binary->build_id, binary->build_id_size);
	return debug->size <= CHECKED_SIZE_MAX && read_link(binary, name, &crc) &&
	       crc32_z(0, debug->bytes, debug->size) == crc;
}

void debug_offer(struct binary *binary, int fd)
{
	CLEANUP(closep) int owned_fd = fd;
	CLEANUP(binary_freep) struct binary *debug = NULL;

	if (!binary->debug && binary_open(TAKE_FD(owned_fd), &debug) == 0 && belongs(binary, debug))
		binary->debug = TAKE_PTR(debug);
}

/* Packages install the file under its build id. Others keep it beside the binary. */
char *debug_missing(const struct binary *binary, const char *path)
{
	struct debuglink link;
	char missing[PATH_MAX];
	bool packaged = strncmp(path, "/usr/", 5) == 0 || strncmp(path, "/lib", 4) == 0;

	if (binary->debug || binary_section(binary, ".symtab") || !debug_wanted(binary, &link))
		return NULL;
	if ((packaged && debuglink_path(&link, path, 0, missing)) ||
	    debuglink_path(&link, path, 1, missing))
		return strdup(missing);
	return NULL;
}
