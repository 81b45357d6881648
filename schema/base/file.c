#include "schema/base/file.h"

#include <errno.h>
#include <ftw.h>
#include <magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

GBytes *file_read(const char *path, size_t limit, GError **error)
{
	FILE *file = fopen(path, "rbe");
	char chunk[65536];

	if (!file) {
		error_set(error, "%s: cannot open it: %s; check the path and its permissions", path, g_strerror(errno));
		return NULL;
	}
	g_autoptr(GString) contents = g_string_new(NULL);

	for (size_t got; contents->len <= limit && (got = fread(chunk, 1, sizeof chunk, file)) > 0;)
		g_string_append_len(contents, chunk, (gssize)got);
	int cause = ferror(file) ? errno : 0;

	fclose(file);
	if (cause) {
		error_set(error, "%s: cannot read it: %s; name a readable file", path, g_strerror(cause));
		return NULL;
	}
	if (contents->len > limit) {
		g_autofree char *size = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);

		error_set(error, "%s: larger than the limit of %s; check that this is the file you meant", path, size);
		return NULL;
	}
	return g_string_free_to_bytes(g_steal_pointer(&contents));
}

/* Libraries that guess by statistics misread short files. libmagic goes by the byte order mark and by what is valid. */
static const char *encoding_of(const void *data, size_t size)
{
	/* Its names, and iconv's. It calls UTF-8 with control characters binary, and counts 0x85 as ASCII. */
	static const char *const names[][2] = {
		{ "utf-16le", "UTF-16LE" },       { "utf-16be", "UTF-16BE" },         { "us-ascii", "WINDOWS-1252" },
		{ "iso-8859-1", "WINDOWS-1252" }, { "unknown-8bit", "WINDOWS-1252" },
	};
	magic_t magic = magic_open(MAGIC_MIME_ENCODING | (MAGIC_NO_CHECK_BUILTIN & ~MAGIC_NO_CHECK_ENCODING) |
				   MAGIC_NO_CHECK_SOFT);
	const char *encoding = "UTF-8";

	/* It needs no database for this, but must look at all of the text. */
	magic_load(magic, "/dev/null");
	magic_setparam(magic, MAGIC_PARAM_ENCODING_MAX, &size);
	const char *found = magic_buffer(magic, data, size);

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (!g_strcmp0(found, names[i][0]))
			encoding = names[i][1];
	/* A minimal system has no converter from Windows-1252, and true ASCII needs none. */
	if (!g_strcmp0(found, "us-ascii") && !memchr(data, 0x85, size))
		encoding = "UTF-8";
	magic_close(magic);
	return encoding;
}

static void normalise(char *text)
{
	const char *in = text;
	char *out = text;

	while (g_str_has_prefix(in, "\xef\xbb\xbf"))
		in += 3;
	for (; *in; in++) {
		if (*in != '\r') {
			*out++ = *in;
			continue;
		}
		/* A terminal log may double the CR of a CRLF; a lone CR ends a line too. */
		if (in[1] != '\n' && !(in[1] == '\r' && in[2] == '\n'))
			*out++ = '\n';
	}
	if (out > text && out[-1] == '\x1a')
		out--;
	*out = '\0';
}

char *file_decode_text(const char *name, const void *data, size_t size, GError **error)
{
	if (!size)
		return g_strdup("");
	gsize length = 0;
	g_autofree char *text = g_convert(data, (gssize)size, "UTF-8", encoding_of(data, size), NULL, &length, NULL);

	if (!text || memchr(text, '\0', length)) {
		error_set(error,
			  "%s: not a text file, or UTF-16 without a byte order mark; save it as plain UTF-8 text",
			  name);
		return NULL;
	}
	normalise(text);
	return g_steal_pointer(&text);
}

char *file_read_text(const char *path, size_t limit, GError **error)
{
	g_autoptr(GBytes) bytes = file_read(path, limit, error);

	return bytes ? file_decode_text(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error) : NULL;
}

static bool write_in_place(const char *path, const void *data, size_t size, GError **error)
{
	FILE *file = fopen(path, "wbe");
	bool written = file && fwrite(data, 1, size, file) == size;

	if ((file && fclose(file)) || !written)
		return error_set(error, "%s: cannot write it: %s; name a writable file", path, g_strerror(errno));
	return true;
}

bool file_write(const char *path, const void *data, size_t size, int mode, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return write_in_place(path, data, size, error);
	/* Replace what a symbolic link points at, not the link. */
	g_autofree char *resolved = realpath(path, NULL);

	if (!g_file_set_contents_full(resolved ? resolved : path, size ? data : "", (gssize)size,
				      G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode, &cause)) {
		/* GLib names a temporary file, another each time, before the reason. */
		const char *reason = g_strrstr(cause->message, ": ");

		return error_set(error, "%s: cannot write it: %s; check the directory, its permissions and free space",
				 path, reason ? reason + 2 : cause->message);
	}
	return true;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int type G_GNUC_UNUSED,
			struct FTW *walk G_GNUC_UNUSED)
{
	(void)remove(path);
	return 0;
}

void file_remove_tree(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

bool file_is_same(const char *a, const char *b)
{
	struct stat first, second;

	return b && !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}
