/* The day by which exceptions expire. Policies are given it, and never ask. */
#pragma once

#include <stdint.h>

/* The local date, as YYYYMMDD. */
uint32_t date_today(void);
