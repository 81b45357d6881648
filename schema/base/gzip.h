/* Gzip in memory. Its checksum also shows a torn file. */
#pragma once

#include "schema/base/error.h"

bool gzip_detect(GBytes *bytes);
GBytes *gzip_compress(const void *data, size_t size);
/* For bytes that are compressed already. */
GBytes *gzip_wrap(const void *data, size_t size);
/* Refuses damaged input, and output beyond `limit`. A NUL follows the bytes, uncounted. */
GBytes *gzip_expand(GBytes *bytes, size_t limit, GError **error);
/* The same for one of several in a row, which starts at *at. Moves that past it. */
GBytes *gzip_expand_next(GBytes *bytes, size_t *at, size_t limit, bool *is_cut_short, GError **error);
