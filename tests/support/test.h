/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define assert_contains(text, part)                                                    \
	do {                                                                           \
		const char *whole_ = (text);                                           \
		if (!whole_ || !strstr(whole_, (part)))                                \
			fail_msg("\"%s\" lacks \"%s\"", whole_ ? whole_ : "", (part)); \
	} while (0)

#define assert_no_error(error)                            \
	do {                                              \
		if (error)                                \
			fail_msg("%s", (error)->message); \
	} while (0)
