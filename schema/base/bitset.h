/* Sets of small integers, as arrays of 64-bit words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t bitset_words(size_t size)
{
	return size / 64 + 1;
}

static inline bool bitset_has(const uint64_t *set, size_t member)
{
	return set[member / 64] >> (member % 64) & 1;
}

static inline void bitset_add(uint64_t *set, size_t member)
{
	set[member / 64] |= UINT64_C(1) << (member % 64);
}

static inline void bitset_remove(uint64_t *set, size_t member)
{
	set[member / 64] &= ~(UINT64_C(1) << (member % 64));
}

static inline void bitset_fill(uint64_t *set, size_t size)
{
	for (size_t member = 0; member < size; member++)
		bitset_add(set, member);
}

/* The first member at or after `from`, or `size` if there is none. */
static inline uint32_t bitset_next(const uint64_t *set, size_t size, size_t from)
{
	for (; from < size; from = (from / 64 + 1) * 64) {
		uint64_t rest = set[from / 64] >> (from % 64);

		if (rest)
			return (uint32_t)(from + (size_t)__builtin_ctzll(rest));
	}
	return (uint32_t)size;
}

static inline size_t bitset_count(const uint64_t *set, size_t size)
{
	size_t count = 0;

	for (size_t word = 0; word < bitset_words(size); word++)
		count += (size_t)__builtin_popcountll(set[word]);
	return count;
}

#define bitset_each(member, set, size) \
	for (uint32_t member = bitset_next(set, size, 0); member < (size); member = bitset_next(set, size, member + 1))
