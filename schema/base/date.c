#include "schema/base/date.h"

#include <glib.h>

uint32_t date_today(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();

	return (uint32_t)(g_date_time_get_year(now) * 10000 + g_date_time_get_month(now) * 100 +
			  g_date_time_get_day_of_month(now));
}

char *date_format_time(int64_t microseconds)
{
	time_t seconds = (time_t)(microseconds / G_USEC_PER_SEC);
	struct tm utc = { 0 };
	char text[32] = "";

	gmtime_r(&seconds, &utc);
	strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc);
	return g_strdup_printf("%s.%03dZ", text, (int)(microseconds % G_USEC_PER_SEC / 1000));
}
