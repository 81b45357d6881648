#include "schema/base/zstd.h"

#include <string.h>
#include <zstd.h>

enum { LARGEST_WINDOW_LOG = 27 }; /* what a reader accepts unasked */

GBytes *zstd_compress(const char *text, const char *base)
{
	size_t length = strlen(text);
	size_t room = ZSTD_compressBound(length);
	void *packed = g_malloc(room);
	ZSTD_CCtx *context = ZSTD_createCCtx();

	if (*base) {
		ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, LARGEST_WINDOW_LOG);
		ZSTD_CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, 1);
		ZSTD_CCtx_refPrefix(context, base, strlen(base));
	}
	size_t size = ZSTD_compress2(context, packed, room, text, length);

	ZSTD_freeCCtx(context);
	/* With that much room it can only lack memory, on which GLib aborts too. */
	g_assert(!ZSTD_isError(size));
	return g_bytes_new_take(packed, size);
}

char *zstd_expand(const void *data, size_t size, const char *base, size_t limit)
{
	unsigned long long length = ZSTD_getFrameContentSize(data, size);

	if (length > limit)
		return NULL;
	g_autofree char *text = g_malloc0(length + 1);
	ZSTD_DCtx *context = ZSTD_createDCtx();

	ZSTD_DCtx_refPrefix(context, base, strlen(base));
	bool is_whole = ZSTD_decompressDCtx(context, text, length, data, size) == length;

	ZSTD_freeDCtx(context);
	return is_whole ? g_steal_pointer(&text) : NULL;
}
