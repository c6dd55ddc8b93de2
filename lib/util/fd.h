/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/macro.h"
#include <dirent.h>
#include <stdio.h>
#include <sys/types.h>

/* Closes a descriptor unless it is negative, and sets it to -1. Keeps errno. */
void closep(int *fd);

#define TAKE_FD(variable)                \
	({                               \
		int taken_ = (variable); \
		(variable) = -1;         \
		taken_;                  \
	})

DEFINE_CLEANUP(FILE *, fclose);
DEFINE_CLEANUP(DIR *, closedir);

/* Opens for reading what an O_PATH descriptor stands for, unless merely that could act on it. */
int fd_reopen_regular(int fd);

/* Opens a folder, having made it where it is missing. */
int folder_open(int directory_fd, const char *path, mode_t mode, int flags);

/* As opendir(). */
DIR *folder_list(int directory_fd, const char *path);

int fd_write_all(int fd, const void *data, size_t size);

/* Reads up to size - 1 bytes from the start of a file and terminates them. Returns their number. */
ssize_t fd_read_text(int fd, char *text, size_t size);
ssize_t file_read_text(int directory_fd, const char *path, char *text, size_t size);

/* The one number that a file of /proc or /sys holds. */
int64_t file_read_number(int directory_fd, const char *path, int64_t otherwise);
