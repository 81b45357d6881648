#include "schema/base/gzip.h"

#include <stdint.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8 };
enum { HEADER_SIZE = 10, BLOCK_HEADER_SIZE = 5, CRC_SIZE = 4, SIZE_SIZE = 4 };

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
	return gzip_expand_first(bytes, &(size_t){ 0 }, limit, error);
}

GBytes *gzip_expand_first(GBytes *bytes, size_t *end, size_t limit, GError **error)
{
	gsize size = 0;
	const void *data = g_bytes_get_data(bytes, &size);
	z_stream stream = { .next_in = data, .avail_in = (uInt)size };
	g_autoptr(GString) plain = g_string_new(NULL);
	unsigned char chunk[65536];
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

	while (status == Z_OK && plain->len <= limit) {
		stream.next_out = chunk;
		stream.avail_out = sizeof chunk;
		status = inflate(&stream, Z_NO_FLUSH);
		g_string_append_len(plain, (const char *)chunk, (gssize)(sizeof chunk - stream.avail_out));
	}
	*end = stream.total_in;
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

struct wrapped {
	const uint8_t *data;
	size_t size, at; /* `at` is the end of the last field that was asked for, and may be beyond `size` */
};

static const uint8_t *take(struct wrapped *wrapped, size_t size)
{
	wrapped->at += size;
	return wrapped->at <= wrapped->size ? wrapped->data + wrapped->at - size : NULL;
}

static uint32_t little_16(const uint8_t *bytes)
{
	return bytes[0] | (uint32_t)bytes[1] << 8;
}

/* Stops after the first field that is missing or wrong. Each length is checked before it is followed. */
static bool unwrap(struct wrapped *wrapped, GString *plain)
{
	static const uint8_t start[] = { 0x1f, 0x8b, Z_DEFLATED, 0 /* no optional field */ };
	const uint8_t *field = take(wrapped, sizeof start);

	if (!field || memcmp(field, start, sizeof start) != 0 || !take(wrapped, HEADER_SIZE - sizeof start))
		return false;
	for (bool is_last = false; !is_last;) {
		/* A stored block: whether it is the last, its length, and the complement of that. */
		field = take(wrapped, BLOCK_HEADER_SIZE);
		if (!field || field[0] > 1 || (little_16(field + 1) ^ little_16(field + 3)) != 0xffff)
			return false;
		const uint8_t *block = take(wrapped, little_16(field + 1));

		if (!block)
			return false;
		g_string_append_len(plain, (const char *)block, little_16(field + 1));
		is_last = field[0];
	}
	field = take(wrapped, CRC_SIZE);
	/* The CRC proves the data. The size after it adds nothing, and a flipped bit can make it look unwritten. */
	return field &&
	       (little_16(field) | little_16(field + 2) << 16) == crc32_z(0, (Bytef *)plain->str, plain->len) &&
	       take(wrapped, SIZE_SIZE);
}

GBytes *gzip_unwrap_next(GBytes *bytes, size_t *at, bool *is_cut_short)
{
	gsize size = 0;
	const uint8_t *data = g_bytes_get_data(bytes, &size);
	struct wrapped wrapped = { data, size, *at };
	g_autoptr(GString) plain = g_string_new(NULL);

	if (unwrap(&wrapped, plain)) {
		*at = wrapped.at;
		return g_string_free_to_bytes(g_steal_pointer(&plain));
	}
	/* After a power cut, a file may have grown by blocks that were never written. */
	while (size > *at && !data[size - 1])
		size--;
	*is_cut_short = wrapped.at > size;
	return NULL;
}
