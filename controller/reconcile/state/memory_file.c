#include "controller/reconcile/state/memory_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "schema/base/file.h"

enum { LEAST_ROOM = 64 * 1024 };

void memory_file_clear(struct memory_file *file)
{
	memory_free(file->stored);
	g_clear_pointer(&file->no_change, g_bytes_unref);
	*file = (struct memory_file){ 0 };
}

static bool is_as_left(const struct memory_file *file, const char *path)
{
	struct stat now;

	return file->stored && !stat(path, &now) && S_ISREG(now.st_mode) && now.st_ino == file->status.st_ino &&
	       now.st_size == file->status.st_size && !memcmp(&now.st_ctim, &file->status.st_ctim, sizeof now.st_ctim);
}

static bool append(const char *path, GBytes *record)
{
	int descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	size_t size = g_bytes_get_size(record);

	if (descriptor < 0)
		return false;
	bool is_stored =
		write(descriptor, g_bytes_get_data(record, NULL), size) == (ssize_t)size && !fdatasync(descriptor);

	return !close(descriptor) && is_stored;
}

bool memory_file_update(struct memory_file *file, const char *directory, const struct memory *memory, GError **error)
{
	g_autofree char *path = g_build_filename(directory, "memory", NULL);
	g_autoptr(GBytes) record = is_as_left(file, path) ? memory_encode_change(file->stored, memory) : NULL;
	size_t room = file->room;

	if (record && g_bytes_equal(record, file->no_change))
		return true;
	memory_file_clear(file);
	if (record && g_bytes_get_size(record) <= room && append(path, record)) {
		file->room = room - g_bytes_get_size(record);
	} else {
		g_autoptr(GBytes) whole = memory_encode(memory);

		if (!file_write(path, g_bytes_get_data(whole, NULL), g_bytes_get_size(whole), 0600, error))
			return false;
		file->room = MAX(g_bytes_get_size(whole), LEAST_ROOM);
	}
	file->stored = stat(path, &file->status) ? NULL : memory_copy_brief(memory);
	file->no_change = memory_encode_change(memory, memory);
	return true;
}
