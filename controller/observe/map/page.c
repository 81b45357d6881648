/* Fills in page/map.html. */
#include "controller/observe/map/map.h"

/* The build makes these from the files under page/. */
extern const char map_markup[], map_style[], map_script[];

enum { SHA256_SIZE = 32 };

/* How a content security policy names the one inline script, or style, that may run. */
static void append_hash(const char *text, GString *out)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[SHA256_SIZE];
	gsize size = sizeof digest;

	g_checksum_update(checksum, (const guchar *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	g_autofree char *encoded = g_base64_encode(digest, size);

	g_string_append_printf(out, "sha256-%s", encoded);
}

void map_page(const GString *data, GString *out)
{
	/* Pieces of markup alternate with the names of what goes between them. */
	g_auto(GStrv) pieces = g_strsplit(map_markup, "@@", -1);

	for (unsigned i = 0; pieces[i]; i++) {
		const char *asset = g_str_has_prefix(pieces[i], "style") ? map_style : map_script;

		if (i % 2 == 0)
			g_string_append(out, pieces[i]);
		else if (g_str_equal(pieces[i], "data"))
			g_string_append_len(out, data->str, (gssize)data->len);
		else if (g_str_has_suffix(pieces[i], "-hash"))
			append_hash(asset, out);
		else
			g_string_append(out, asset);
	}
}
