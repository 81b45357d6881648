/* Stored bytes: reading them within bounds, and unsigned numbers of a fixed size with the lowest byte first. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Reading past the end gives zeros and sets `failed`, so a decoder checks once. */
struct blob_reader {
	const uint8_t *next;
	size_t left;
	bool failed;
};

static inline void blob_put(GByteArray *blob, uint64_t value, unsigned size)
{
	uint64_t wire = GUINT64_TO_LE(value);

	g_byte_array_append(blob, (const uint8_t *)&wire, size);
}

/* NULL if there are not so many. */
static inline const uint8_t *blob_bytes(struct blob_reader *reader, size_t size)
{
	const uint8_t *bytes = reader->next;

	if (reader->failed || size > reader->left) {
		reader->failed = true;
		return NULL;
	}
	reader->next += size;
	reader->left -= size;
	return bytes;
}

static inline uint64_t blob_get(struct blob_reader *reader, unsigned size)
{
	const uint8_t *bytes = blob_bytes(reader, size);
	uint64_t value = 0;

	while (bytes && size--)
		value = value << 8 | bytes[size];
	return value;
}

/* Folds a value into a digest. It guards against accidents, not against forgery. */
static inline uint64_t blob_mix(uint64_t digest, uint64_t value)
{
	digest = (digest ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return digest ^ digest >> 29;
}
