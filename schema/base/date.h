/* The day by which exceptions expire. Policies are given it, and never ask. */
#pragma once

#include <stdint.h>

/* The local date, as YYYYMMDD. */
uint32_t date_today(void);

/* Unix time as "2027-01-15T08:30:00.250Z". Release with g_free(). */
char *date_format_time(int64_t microseconds);
/* How much of that text goes up to the whole seconds. */
enum { SECONDS_WIDTH = 19 };
