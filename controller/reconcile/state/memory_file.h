/* The daemon's way to store its memory: a change of P_Keys is appended to the file, and any other replaces it. */
#pragma once

#include <sys/stat.h>

#include "schema/state/memory.h"

/* What was last stored. A zeroed one knows of nothing. */
struct memory_file {
	struct memory *stored; /* a brief copy */
	GBytes *no_change;     /* the record that would change nothing */
	struct stat status;
	size_t room; /* for further records, before the file is written anew */
};

/* For one memory, time after time. When it returns, the change is on the disk. */
bool memory_file_update(struct memory_file *file, const char *directory, const struct memory *memory, GError **error);
void memory_file_clear(struct memory_file *file);
