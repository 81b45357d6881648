#include "policies/cabling/ngrams.h"

#include <string.h>

/* Names that differ only in a long number share all of its short runs with many others. */
enum { SHORT_RUN = 3, LONG_RUN = 6 };

struct bucket {
	uint32_t *texts;
	uint32_t count;
};

/* Runs that share a bucket only make its list longer. */
struct ngrams {
	unsigned bits;
	struct bucket *buckets, all;
};

#define each_ngram(at, length, text)                                                        \
	for (size_t length = SHORT_RUN; length <= LONG_RUN; length += LONG_RUN - SHORT_RUN) \
		for (const char *at = (text), *end = at + strlen(at); (size_t)(end - at) >= length; at++)

static struct bucket *bucket_of(const struct ngrams *index, const char *at, size_t length)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < length; i++)
		bytes = bytes << 8 | (uint8_t)at[i];
	return &index->buckets[bytes * UINT64_C(0x9e3779b97f4a7c15) >> (64 - index->bits)];
}

struct ngrams *ngrams_new(struct arena *arena, const char *const *texts, size_t count)
{
	struct ngrams *index = arena_array(arena, struct ngrams, 1);

	index->bits = g_bit_storage(count);
	size_t buckets = (size_t)1 << index->bits;

	index->buckets = arena_array(arena, struct bucket, buckets);
	for (size_t t = 0; t < count; t++)
		each_ngram(at, length, texts[t])
			bucket_of(index, at, length)->count++;
	for (struct bucket *bucket = index->buckets; bucket < index->buckets + buckets; bucket++)
		if (bucket->count)
			*bucket = (struct bucket){ arena_array(arena, uint32_t, bucket->count), 0 };
	index->all = (struct bucket){ arena_array(arena, uint32_t, count), (uint32_t)count };
	for (uint32_t t = 0; t < count; t++) {
		index->all.texts[t] = t;
		each_ngram(at, length, texts[t]) {
			struct bucket *bucket = bucket_of(index, at, length);

			if (!bucket->count || bucket->texts[bucket->count - 1] != t)
				bucket->texts[bucket->count++] = t;
		}
	}
	return index;
}

const uint32_t *ngrams_narrow(const struct ngrams *index, const char *const *parts, size_t *count)
{
	const struct bucket *shortest = &index->all;

	for (; *parts; parts++)
		each_ngram(at, length, *parts)
			if (bucket_of(index, at, length)->count < shortest->count)
				shortest = bucket_of(index, at, length);
	*count = shortest->count;
	return shortest->texts;
}
