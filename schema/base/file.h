/* Whole files: read with a size limit, and replaced atomically. */
#pragma once

#include "schema/base/error.h"

/* The bytes of a file or pipe. A NUL follows them, uncounted. */
GBytes *file_read(const char *path, size_t limit, GError **error);

/*
 * Text as a clean file would hold it, however it was saved: UTF-8 with LF line ends and no byte order mark. Reads
 * UTF-8, Windows-1252 and UTF-16 with such a mark. `name` is for error messages. Release with g_free().
 */
char *file_decode_text(const char *name, const void *data, size_t size, GError **error);
char *file_read_text(const char *path, size_t limit, GError **error);

/* A crash leaves the old contents or the new. A path that names a device or a pipe is written in place. */
bool file_write(const char *path, const void *data, size_t size, int mode, GError **error);

/* As much of it as it can. It follows no symbolic link. */
void file_remove_tree(const char *path);

/* Whether both paths exist and lead to one file. `b` may be NULL. */
bool file_is_same(const char *a, const char *b);
