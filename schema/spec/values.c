/* Scalars, parsed strictly: the whole text must be the value. */
#include <arpa/inet.h>
#include <math.h>

#include "schema/spec/loader.h"

#define DIGITS "0123456789"

/* 4.096 us, the base of every time on the wire. */
enum { TICK_NS = 4096, MAX_EXPONENT = 31 };

static bool has_hex_prefix(const char *text)
{
	return text[0] == '0' && g_ascii_tolower(text[1]) == 'x';
}

static bool digits_in_base(const char *text, unsigned base, uint64_t *value)
{
	*value = 0;
	for (const char *at = text; *at; at++) {
		int digit = g_ascii_xdigit_value(*at);

		if (digit < 0 || (unsigned)digit >= base || !g_uint64_checked_mul(value, *value, base) ||
		    !g_uint64_checked_add(value, *value, (uint64_t)digit))
			return false;
	}
	return *text;
}

bool integer_from_text(const char *text, uint64_t *value)
{
	if (has_hex_prefix(text))
		return digits_in_base(text + 2, 16, value);
	return (text[0] != '0' || !text[1]) && digits_in_base(text, 10, value);
}

bool guid_from_text(const char *text, uint64_t *guid)
{
	char digits[17] = "";
	size_t length = strlen(text);

	if (has_hex_prefix(text))
		return length <= 18 && digits_in_base(text + 2, 16, guid);
	/* Four groups of four, or eight of two. */
	size_t stride = length == 19 ? 5 : length == 23 ? 3 : 17;

	if (stride == 17 && length != 16)
		return false;
	for (size_t i = 0, count = 0; i < length; i++) {
		if (i % stride != stride - 1)
			digits[count++] = text[i];
		else if (text[i] != ':')
			return false;
	}
	return digits_in_base(digits, 16, guid);
}

bool parse_integer(const struct field *field, const char *text, uint64_t *value)
{
	return integer_from_text(text, value) && *value >= field->min && *value <= field->max;
}

bool parse_boolean(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	*value = !g_ascii_strcasecmp(text, "true");
	return *value || !g_ascii_strcasecmp(text, "false");
}

bool parse_keyword(const struct field *field, const char *text, uint64_t *value)
{
	for (*value = 0; *text && field->keywords[*value]; ++*value)
		if (!g_ascii_strcasecmp(text, field->keywords[*value]))
			return true;
	return false;
}

bool parse_guid(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	return guid_from_text(text, value) && *value;
}

bool parse_prefix(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	uint64_t halves[2];

	if (inet_pton(AF_INET6, text, halves) == 1 && !halves[1])
		*value = GUINT64_FROM_BE(halves[0]);
	else if (!guid_from_text(text, value))
		return false;
	return *value && *value >> 56 != 0xff;
}

bool parse_pkey(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	if (!integer_from_text(text, value) || *value > UINT16_MAX)
		return false;
	*value &= PKEY_BASE;
	return *value;
}

struct unit {
	const char *name;
	uint64_t size;
};

/* A decimal number, perhaps with a fraction, and one of the units. The result must be whole. */
static bool quantity_from_text(const char *text, const struct unit *units, uint64_t *value)
{
	size_t whole = strspn(text, DIGITS);
	size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
	const char *suffix = text + whole + (fraction ? fraction + 1 : 0);
	uint64_t divisor = 1;

	if (!whole || (whole > 1 && text[0] == '0') || whole + fraction > 18)
		return false;
	*value = 0;
	for (const char *at = text; at < suffix; at++)
		if (*at != '.')
			*value = *value * 10 + (uint64_t)(*at - '0');
	while (units->name && g_ascii_strcasecmp(suffix + (*suffix == ' '), units->name))
		units++;
	uint64_t size = units->size;

	for (; fraction; fraction--) {
		if (size % 10 == 0)
			size /= 10;
		else
			divisor *= 10;
	}
	if (!units->name || !g_uint64_checked_mul(value, *value, size) || *value % divisor)
		return false;
	*value /= divisor;
	return true;
}

static bool nanoseconds_from_text(const char *text, uint64_t *value)
{
	static const struct unit units[] = {
		{ "ns", 1 },
		{ "us", 1000 },
		{ "\xc2\xb5s", 1000 },
		{ "ms", MILLISECONDS },
		{ "s", SECONDS },
		{ "m", 60 * SECONDS },
		{ "min", 60 * SECONDS },
		{ "h", 3600 * SECONDS },
		{ "d", 86400 * SECONDS },
		{ 0 },
	};

	*value = 0;
	return g_str_equal(text, "0") || quantity_from_text(text, units, value);
}

bool parse_duration(const struct field *field, const char *text, uint64_t *value)
{
	if (!nanoseconds_from_text(text, value) || *value < field->min || *value > field->max || *value % field->unit)
		return false;
	*value /= field->unit;
	return true;
}

bool parse_timeout(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	if (!nanoseconds_from_text(text, value) || !*value)
		return false;
	long exponent = lround(log2((double)*value / TICK_NS));

	*value = (uint64_t)exponent;
	return exponent >= 0 && exponent <= MAX_EXPONENT;
}

bool parse_lifetime(const struct field *field, const char *text, uint64_t *value)
{
	*value = LIFETIME_INFINITE;
	return !g_ascii_strcasecmp(text, "infinite") || parse_timeout(field, text, value);
}

bool parse_mtu(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	return integer_from_text(text, value) && *value <= UINT16_MAX && mtu_code((unsigned)*value);
}

bool parse_vls(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	return integer_from_text(text, value) && *value <= UINT16_MAX && vl_code((unsigned)*value);
}

bool parse_rate(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	static const struct unit units[] = {
		{ "", 1000 }, { "G", 1000 }, { "Gb/s", 1000 }, { "Gbit/s", 1000 }, { "Gbps", 1000 }, { 0 },
	};

	return quantity_from_text(text, units, value) && *value <= UINT32_MAX && rate_code((uint32_t)*value);
}

bool parse_width(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	static const struct unit units[] = { { "", 1 }, { "x", 1 }, { 0 } };

	*value = 0;
	return !g_ascii_strcasecmp(text, "any") ||
	       (quantity_from_text(text, units, value) && *value <= UINT8_MAX && width_code((unsigned)*value));
}

bool parse_date(G_GNUC_UNUSED const struct field *field, const char *text, uint64_t *value)
{
	static const char shape[] = "0000-00-00";

	*value = 0;
	for (size_t i = 0; i < sizeof shape; i++) {
		if (shape[i] == '0' ? !g_ascii_isdigit(text[i]) : text[i] != shape[i])
			return false;
		if (shape[i] == '0')
			*value = *value * 10 + (uint64_t)(text[i] - '0');
	}
	return g_date_valid_dmy((GDateDay)(*value % 100), (GDateMonth)(*value / 100 % 100),
				(GDateYear)(*value / 10000));
}
