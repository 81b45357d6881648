#include "schema/base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8 };

bool gzip_detect(GBytes *bytes)
{
	gsize size = 0;
	const unsigned char *data = g_bytes_get_data(bytes, &size);

	return size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

static GBytes *pack(const void *data, size_t size, int level)
{
	z_stream stream = { .next_in = data, .avail_in = (uInt)size };

	if (size > G_MAXINT32 ||
	    deflateInit2(&stream, level, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("cannot compress %zu bytes", size);
	stream.avail_out = (uInt)deflateBound(&stream, size);
	unsigned char *packed = g_malloc(stream.avail_out);

	stream.next_out = packed;
	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	return g_bytes_new_take(g_realloc(packed, stream.total_out), stream.total_out);
}

GBytes *gzip_compress(const void *data, size_t size)
{
	return pack(data, size, Z_BEST_SPEED);
}

GBytes *gzip_wrap(const void *data, size_t size)
{
	return pack(data, size, Z_NO_COMPRESSION);
}

GBytes *gzip_expand(GBytes *bytes, size_t limit, GError **error)
{
	return gzip_expand_next(bytes, &(size_t){ 0 }, limit, &(bool){ false }, error);
}

/* As where a file had grown by blocks that a power cut left unwritten. A member ends in its size, not in 0. */
static bool failed_among_last_zeros(const z_stream *stream)
{
	size_t size = stream->total_in + stream->avail_in, zeros = 0;

	while (zeros < size && !*(stream->next_in + stream->avail_in - zeros - 1))
		zeros++;
	return zeros >= 4 && zeros > stream->avail_in;
}

GBytes *gzip_expand_next(GBytes *bytes, size_t *at, size_t limit, bool *is_cut_short, GError **error)
{
	size_t left = g_bytes_get_size(bytes) - *at;
	z_stream stream = { .next_in = left ? g_bytes_get_region(bytes, 1, *at, left) : NULL, .avail_in = (uInt)left };
	g_autoptr(GString) plain = g_string_new(NULL);
	unsigned char chunk[65536];
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

	while (status == Z_OK && plain->len <= limit) {
		stream.next_out = chunk;
		stream.avail_out = sizeof chunk;
		status = inflate(&stream, Z_NO_FLUSH);
		g_string_append_len(plain, (const char *)chunk, (gssize)(sizeof chunk - stream.avail_out));
	}
	*at += stream.total_in;
	*is_cut_short = status == Z_BUF_ERROR || (status == Z_DATA_ERROR && failed_among_last_zeros(&stream));
	inflateEnd(&stream);
	if (plain->len > limit) {
		error_set(error, "it expands beyond the limit of %zu MiB", limit >> 20);
		return NULL;
	}
	if (status != Z_STREAM_END) {
		error_set(error, "it is cut short or damaged");
		return NULL;
	}
	return g_string_free_to_bytes(g_steal_pointer(&plain));
}
