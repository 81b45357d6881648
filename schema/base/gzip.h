/* Gzip in memory. Its checksum also shows a torn file. */
#pragma once

#include "schema/base/error.h"

bool gzip_detect(GBytes *bytes);
GBytes *gzip_compress(const void *data, size_t size);
/* For bytes that are compressed already. */
GBytes *gzip_wrap(const void *data, size_t size);
/* Refuses damaged input, and output beyond `limit`. A NUL follows the bytes, uncounted. */
GBytes *gzip_expand(GBytes *bytes, size_t limit, GError **error);
/* The same for the first of several members. Sets *end to where the next begins. */
GBytes *gzip_expand_first(GBytes *bytes, size_t *end, size_t limit, GError **error);
/*
 * Reads what gzip_wrap() made, from *at, and moves that past it. A NUL follows the bytes, uncounted. On failure,
 * *is_cut_short says whether all is sound up to where the input ends or only zeros follow. No flipped bit looks so.
 */
GBytes *gzip_unwrap_next(GBytes *bytes, size_t *at, bool *is_cut_short);
