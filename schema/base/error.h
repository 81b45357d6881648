/* The one error convention: return false or NULL, and fill a GError whose text names the place, cause and remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Sets *error unless error is NULL. Returns false, so that a caller can `return error_set(...)`. */
bool error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
