/* The TIME of --since. */
#include <time.h>

#include "schema/base/date.h"
#include "schema/base/since.h"
#include "tests/support/test.h"

/* A Thursday, 10:00 in a zone two hours east of UTC. */
#define NOW (INT64_C(1799913600) * G_USEC_PER_SEC)

static void each_form_gives_its_time(void **state)
{
	static const char *const cases[][2] = {
		{ "0s", "2027-01-14T08:00:00.000Z" },
		{ "2h", "2027-01-14T06:00:00.000Z" },
		{ "-90min", "2027-01-14T06:30:00.000Z" },
		{ "1.5h", "2027-01-14T06:30:00.000Z" },
		{ "1d12h", "2027-01-12T20:00:00.000Z" },
		{ " 3 Days ago", "2027-01-11T08:00:00.000Z" },
		{ "1w", "2027-01-07T08:00:00.000Z" },
		{ "999999999w", "1970-01-01T00:00:00.000Z" },
		{ "today", "2027-01-13T22:00:00.000Z" },
		{ "yesterday 9:15", "2027-01-13T07:15:00.000Z" },
		{ "Tuesday", "2027-01-11T22:00:00.000Z" },
		{ "last fri 18:00", "2027-01-08T16:00:00.000Z" },
		{ "thursday", "2027-01-06T22:00:00.000Z" },
		{ "09:30", "2027-01-14T07:30:00.000Z" },
		{ "23:30:05", "2027-01-13T21:30:05.000Z" },
		{ "2027-01-10", "2027-01-09T22:00:00.000Z" },
		{ "2027-01-10 08:30", "2027-01-10T06:30:00.000Z" },
		{ "2027-01-10T08:30:00", "2027-01-10T06:30:00.000Z" },
		{ "2027-01-10T08:30:00.250Z", "2027-01-10T08:30:00.250Z" },
		{ "2027-01-10T08:30:00-05:00", "2027-01-10T13:30:00.000Z" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		int64_t since = 0;

		since_parse(cases[i][0], NOW, &since, &error);
		assert_no_error(error);
		g_autofree char *text = date_format_time(since);

		assert_string_equal(text, cases[i][1]);
	}
}

static void anything_else_is_refused(void **state)
{
	static const char *const cases[] = { "",           "5",           "2x",      "h",          "2h5",
					     "1 month",    "tu",          "25:00",   "2027-02-30", "\xff",
					     "2027-01-15", "today 11:00", "tomorrow" };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		assert_false(since_parse(cases[i], NOW, &(int64_t){ 0 }, &error));
		assert_contains(error->message, "; give ");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_gives_its_time),
		cmocka_unit_test(anything_else_is_refused),
	};

	g_setenv("TZ", "EET-2", true);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
