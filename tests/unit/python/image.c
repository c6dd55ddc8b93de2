/* SPDX-License-Identifier: MIT */

/*
 * image PID MINOR FREE_THREADED RUNTIME  writes what is read of a CPython, as an image
 * image                                  prints the frames in each image that it is sent
 *
 * A sent image follows its size, as 8 bytes. Its frames are followed by "end".
 */

#include "../../fuzz/python-image.h"
#include <fcntl.h>
#include <unistd.h>

/* Enough for the frames and their loops, which are read first. */
#define PIECES_SIZE_MAX (48 * KIB)

struct taker {
	struct py_memory memory;
	struct python_image image;
	int fd;
	uint8_t pieces[PIECES_SIZE_MAX];
};

static bool take(struct py_memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct taker *taker = CONTAINER_OF(memory, struct taker, memory);
	struct image_piece piece = { address, size };

	if (python_image_read(&taker->image.memory, address, buffer, size))
		return true;
	if (taker->image.size + sizeof(piece) + size > PIECES_SIZE_MAX ||
	    pread(taker->fd, buffer, size, (off_t)address) != (ssize_t)size)
		return false;

	memcpy(mempcpy(taker->pieces + taker->image.size, &piece, sizeof(piece)), buffer, size);
	taker->image.size += sizeof(piece) + size;
	return true;
}

static int write_image(char **arguments)
{
	static struct taker taker = { .memory = { take },
		                      .image = { .memory = { python_image_read },
		                                 .pieces = taker.pieces } };
	struct image_header header = { strtoul(arguments[1], NULL, 0),
		                       strtoul(arguments[2], NULL, 0),
		                       strtoull(arguments[3], NULL, 0) };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%s/mem", arguments[0]);
	taker.fd = open(path, O_RDONLY | O_CLOEXEC);
	if (taker.fd < 0)
		return EXIT_FAILURE;

	python_interrogate(&taker.memory, &header, NULL);
	fwrite(&header, sizeof(header), 1, stdout);
	fwrite(taker.pieces, taker.image.size, 1, stdout);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static uint8_t data[2 * PIECES_SIZE_MAX];
	uint64_t size;

	if (argc == 5)
		return write_image(argv + 1);

	while (fread(&size, sizeof(size), 1, stdin) == 1 && size <= sizeof(data)) {
		python_image_interrogate(data, fread(data, 1, size, stdin), stdout);
		puts("end");
	}
	return EXIT_SUCCESS;
}
