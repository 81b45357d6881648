/* Big-endian bit fields in MADs. A field is a constant that packs its offset and width. */
#pragma once

#include <stdint.h>

/* The field lies within eight consecutive bytes. */
#define FIELD(bit_offset, bits) ((bit_offset) << 8 | (bits))

static inline unsigned field_offset(unsigned field)
{
	return field >> 8;
}

static inline unsigned field_bits(unsigned field)
{
	return field & 0xff;
}

static inline uint64_t field_get64(const uint8_t *data, unsigned field)
{
	unsigned end = field_offset(field) + field_bits(field);
	uint64_t window = 0;

	for (unsigned byte = field_offset(field) / 8; byte < (end + 7) / 8; byte++)
		window = window << 8 | data[byte];
	return window >> ((8 - end % 8) % 8) & (UINT64_MAX >> (64 - field_bits(field)));
}

/* For fields of up to 32 bits. */
static inline uint32_t field_get(const uint8_t *data, unsigned field)
{
	return (uint32_t)field_get64(data, field);
}

static inline void field_set(uint8_t *data, unsigned field, uint64_t value)
{
	unsigned end = field_offset(field) + field_bits(field);
	uint64_t mask = UINT64_MAX >> (64 - field_bits(field)) << ((8 - end % 8) % 8);

	value <<= (8 - end % 8) % 8;
	for (unsigned byte = (end + 7) / 8; byte-- > field_offset(field) / 8; mask >>= 8, value >>= 8)
		data[byte] = (uint8_t)((data[byte] & ~mask) | (value & mask));
}
