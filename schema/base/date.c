#include "schema/base/date.h"

#include <glib.h>

uint32_t date_today(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();

	return (uint32_t)(g_date_time_get_year(now) * 10000 + g_date_time_get_month(now) * 100 +
			  g_date_time_get_day_of_month(now));
}
