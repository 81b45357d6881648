/* Values in the units that a user writes. */
#include <inttypes.h>
#include <math.h>

#include "policies/settings/keys.h"

enum { LIFETIME_INFINITE = 31 };

static uint64_t load(const void *member, size_t size)
{
	switch (size) {
	case sizeof(uint8_t):
		return *(const uint8_t *)member;
	case sizeof(uint16_t):
		return *(const uint16_t *)member;
	case sizeof(uint32_t):
		return *(const uint32_t *)member;
	case sizeof(uint64_t):
		return *(const uint64_t *)member;
	default:
		return 0;
	}
}

struct value value_of(struct arena *arena, const struct spec *spec, const struct key *key, const void *entry)
{
	const void *member = (const char *)entry + key->offset;

	return (struct value){ arena, spec, key, entry, member, load(member, key->size) };
}

struct members value_members(struct value value)
{
	struct members members = members_new(value.arena);

	value.key->list(value, &members);
	return members;
}

const char *text_or_unset(const struct key *key, const char *text)
{
	return text ? text : key->unset ? key->unset : "none";
}

const char *value_text(struct value value)
{
	const struct key *key = value.key;

	if (key->read)
		return key->unset && key->size && key->size <= sizeof value.number && !value.number ? NULL
												    : key->read(value);
	struct members members = value_members(value);

	return members.list->len ? members_text(&members) : NULL;
}

const char *values_beyond(struct value value, const struct key *keys, const void *entry, const void *usual)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (const struct key *key = keys; key->name; key++) {
		struct value own = value_of(value.arena, value.spec, key, entry);

		if (own.number != value_of(value.arena, value.spec, key, usual).number)
			g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", key->name, key->read(own));
	}
	return arena_strdup(value.arena, text->str);
}

const char *as_number(struct value value)
{
	return arena_printf(value.arena, "%" PRIu64, value.number);
}

const char *as_hex(struct value value)
{
	return arena_printf(value.arena, "0x%04" PRIx64, value.number);
}

const char *as_guid(struct value value)
{
	return arena_printf(value.arena, "0x%016" PRIx64, value.number);
}

const char *as_flag(struct value value)
{
	return value.number ? "true" : "false";
}

const char *as_keyword(struct value value)
{
	return value.key->keywords[value.number];
}

const char *as_text(struct value value)
{
	const char *text = *(const char *const *)value.member;

	return text && *text ? text : NULL;
}

const char *as_milliseconds(struct value value)
{
	static const struct {
		uint64_t size;
		const char *name;
	} units[] = { { 86400000, "d" }, { 3600000, "h" }, { 60000, "min" }, { 1000, "s" }, { 1, "ms" } };
	size_t i = 0;

	if (!value.number)
		return "0s";
	while (value.number % units[i].size)
		i++;
	return arena_printf(value.arena, "%" PRIu64 "%s", value.number / units[i].size, units[i].name);
}

const char *as_seconds(struct value value)
{
	value.number *= 1000;
	return as_milliseconds(value);
}

/* Rounded, but so that it reads back as the same exponent. */
const char *as_timeout(struct value value)
{
	static const char *const units[] = { "us", "ms", "s" };
	double time = ldexp(4.096, (int)value.number);
	size_t unit = 0;

	for (; time >= 1000 && unit + 1 < G_N_ELEMENTS(units); unit++)
		time /= 1000;
	return arena_printf(value.arena, "%.*f%s", time < 10 ? 2 : 0, time, units[unit]);
}

const char *as_lifetime(struct value value)
{
	return value.number == LIFETIME_INFINITE ? "infinite" : as_timeout(value);
}

const char *as_rate(struct value value)
{
	return value.number == UINT32_MAX ? "any" : arena_printf(value.arena, "%gGb/s", (double)value.number / 1000);
}

const char *as_width(struct value value)
{
	return arena_printf(value.arena, "%" PRIu64 "x", value.number);
}

const char *as_date(struct value value)
{
	unsigned date = (unsigned)value.number;

	return arena_printf(value.arena, "%04u-%02u-%02u", date / 10000, date / 100 % 100, date % 100);
}

/* "1.5e-12", from the digits of the whole number. */
const char *as_error_rate(struct value value)
{
	const char *digits = as_number(value);
	int length = (int)strlen(digits);
	int significant = length;

	if (!value.number)
		return digits;
	while (digits[significant - 1] == '0')
		significant--;
	return arena_printf(value.arena, "%c%s%.*se%ld", digits[0], significant > 1 ? "." : "", significant - 1,
			    digits + 1, length - 1 + lround(log10(BER_UNIT)));
}

static int by_first(const void *left, const void *right)
{
	return COMPARE(((const struct id_range *)left)->first, ((const struct id_range *)right)->first);
}

id_ranges id_ranges_join(struct arena *arena, const id_ranges *ranges)
{
	id_ranges joined = { 0 };

	if (!ranges->count)
		return joined;
	id_ranges sorted = { arena_copy(arena, ranges->items, ranges->count * sizeof *ranges->items), ranges->count };

	vec_sort(&sorted, by_first);
	joined = (id_ranges){ sorted.items, 1 };
	vec_each(range, &sorted) {
		struct id_range *last = vec_last(&joined);

		if (range->first <= last->last || range->first - last->last == 1)
			last->last = MAX(last->last, range->last);
		else
			joined.items[joined.count++] = *range;
	}
	return joined;
}

const char *as_id_ranges(struct value value)
{
	id_ranges ranges = { 0 };
	g_autoptr(GString) text = g_string_new(NULL);

	memcpy(&ranges, value.member, sizeof ranges);
	ranges = id_ranges_join(value.arena, &ranges);
	vec_each(range, &ranges) {
		g_string_append_printf(text, "%s0x%" PRIx64, text->len ? ", " : "", range->first);
		if (range->last > range->first)
			g_string_append_printf(text, "-0x%" PRIx64, range->last);
	}
	return text->len ? arena_strdup(value.arena, text->str) : NULL;
}

void as_selectors(struct value value, struct members *members)
{
	members_add_selectors(members, value.spec, value.member);
}
