#include "schema/base/error.h"

bool error_set(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (error)
		g_propagate_error(error, g_error_new_valist(g_quark_from_static_string("fabctl"), 0, format, args));
	va_end(args);
	return false;
}
