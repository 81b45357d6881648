#include "schema/base/since.h"

#include <stdlib.h>
#include <string.h>

#include "schema/base/text.h"

#define AMOUNT                          \
	" *([0-9]{1,9}(?:\\.[0-9]+)?) " \
	"*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)"

/* The groups of a match, with "" for those that took no part; or NULL. */
static char **match(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) info = NULL;

	if (!g_regex_match(regex, text, 0, &info))
		return NULL;
	char **groups = g_new0(char *, g_regex_get_capture_count(regex) + 2);

	for (int i = 0; i <= g_regex_get_capture_count(regex); i++)
		groups[i] = i < g_match_info_get_match_count(info) ? g_match_info_fetch(info, i) : g_strdup("");
	return groups;
}

static GDateTime *parse_age(const char *text, GDateTime *now)
{
	static const char units[] = "smhdw";
	static const double lengths[] = { 1, 60, 3600, 86400, 7 * 86400 };
	g_auto(GStrv) groups = match("^-?" AMOUNT "( *[0-9].*| ago)?$", text);

	if (!groups)
		return NULL;
	double seconds = g_ascii_strtod(groups[1], NULL) * lengths[strchr(units, *groups[2]) - units];
	g_autoptr(GDateTime) earlier = g_date_time_add_seconds(now, -MIN(seconds, (double)g_date_time_to_unix(now)));

	return *groups[3] && !g_str_equal(groups[3], " ago") ? parse_age(groups[3], earlier)
							     : g_steal_pointer(&earlier);
}

/* -1 if the word names no day. */
static int days_back(const char *word, GDateTime *now)
{
	static const char *const weekdays[] = { "monday", "tuesday",  "wednesday", "thursday",
						"friday", "saturday", "sunday" };

	for (int day = 0; day < 7; day++)
		if (strlen(word) >= 3 && g_str_has_prefix(weekdays[day], word))
			return (g_date_time_get_day_of_week(now) - day + 5) % 7 + 1;
	if (g_str_equal(word, "yesterday"))
		return 1;
	return !*word || g_str_equal(word, "today") ? 0 : -1;
}

static int number(const char *digits)
{
	return (int)strtol(digits, NULL, 10);
}

/* `clock` has the hour, the minute and the second. */
static GDateTime *days_before(GDateTime *day, int days, char **clock)
{
	g_autoptr(GDateTime) then = g_date_time_add_days(day, -days);

	return g_date_time_new_local(g_date_time_get_year(then), g_date_time_get_month(then),
				     g_date_time_get_day_of_month(then), number(clock[0]), number(clock[1]),
				     number(clock[2]));
}

static GDateTime *parse_day_and_time(const char *text, GDateTime *now)
{
	g_auto(GStrv) groups = match("^(?:([0-9]{4})-([0-9]{2})-([0-9]{2})(?:[ t]|$)|(?:last )?([a-z]+)(?: |$))? *"
				     "(?:([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?)?$",
				     text);

	if (!groups || !*text || days_back(groups[4], now) < 0)
		return NULL;
	if (*groups[1])
		return g_date_time_new_local(number(groups[1]), number(groups[2]), number(groups[3]), number(groups[5]),
					     number(groups[6]), number(groups[7]));
	g_autoptr(GDateTime) time = days_before(now, days_back(groups[4], now), groups + 5);

	/* Just after midnight, "23:30" is yesterday's. */
	if (time && !*groups[4] && g_date_time_compare(time, now) > 0)
		return days_before(now, 1, groups + 5);
	return g_steal_pointer(&time);
}

static GDateTime *parse_iso8601(const char *text)
{
	g_autoptr(GTimeZone) local = g_time_zone_new_local();
	g_autofree char *upper = g_ascii_strup(text, -1);

	return g_date_time_new_from_iso8601(upper, local);
}

bool since_parse(const char *text, int64_t now, int64_t *since, GError **error)
{
	char shown[64];

	text_copy_inert(shown, sizeof shown, text);
	g_autofree char *lower = g_strstrip(g_ascii_strdown(strlen(text) < sizeof shown ? text : "", -1));
	g_autoptr(GDateTime) present = g_date_time_new_from_unix_local(now / G_USEC_PER_SEC);
	g_autoptr(GDateTime) time = parse_age(lower, present);

	if (!time)
		time = parse_day_and_time(lower, present);
	if (!time)
		time = parse_iso8601(lower);
	if (!time)
		return error_set(error,
				 "`%s` is not a time; give one such as 2h, 3d, 14:30, tuesday or \"2027-01-15 08:30\"",
				 shown);
	*since = g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
	return *since <= now || error_set(error, "`%s` is in the future; give a time that has passed", shown);
}
