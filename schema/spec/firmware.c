/* The list `topology.firmware`. */
#include "schema/spec/loader.h"
#include "schema/wire/nvidia.h"

enum { VERSION_PARTS = 3, VERSION_PART_BITS = 20 };

#define VERSION_HINT "a version of three numbers, such as 28.39.1002"

static bool parse_version(const struct field *field G_GNUC_UNUSED, const char *text, uint64_t *value)
{
	g_auto(GStrv) parts = g_strsplit(text, ".", VERSION_PARTS + 1);

	*value = 0;
	for (char **part = parts; *part; part++) {
		guint64 number = 0;

		if (!g_ascii_string_to_unsigned(*part, 10, 0, 999999, &number, NULL))
			return false;
		*value = *value << VERSION_PART_BITS | number;
	}
	return g_strv_length(parts) == VERSION_PARTS;
}

static bool read_version(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	const unsigned mask = (1U << VERSION_PART_BITS) - 1;
	struct spec_firmware *entry = target;
	uint64_t parts = 0;

	if (!read_number(loader, &(struct field){ field->key, .parse = parse_version, .hint = VERSION_HINT }, value,
			 &parts))
		return false;
	list_add(loader->arena, &entry->versions,
		 arena_printf(loader->arena, FIRMWARE_VERSION_FORMAT, (unsigned)(parts >> 2 * VERSION_PART_BITS),
			      (unsigned)(parts >> VERSION_PART_BITS) & mask, (unsigned)parts & mask));
	return true;
}

static const struct field firmware_fields[] = {
	{ "version", .read = read_version, .list = true, .required = true },
	{ "psid", INTO(struct spec_firmware, psid), .read = read_name },
	{ "nodes", INTO(struct spec_firmware, nodes), SELECTORS },
	{ 0 },
};

bool read_firmware(struct loader *loader, const struct field *field, const struct tree *value,
		   G_GNUC_UNUSED void *target)
{
	struct spec_firmware entry = { .at = value->at };

	if (!read_mapping(loader, field->key, firmware_fields, value, &entry))
		return false;
	if (!entry.psid && !entry.nodes.count)
		return reject(loader, value->at, "this entry of `firmware` is for no device; add `psid` or `nodes`");
	list_add(loader->arena, &loader->spec->topology.firmware, entry);
	return true;
}
