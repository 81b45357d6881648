/* Which way a value has moved, for the keys where one way lowers safety. */
#include "policies/settings/keys.h"

bool is_lowered(struct value before, struct value after)
{
	return after.number < before.number;
}

bool is_raised(struct value before, struct value after)
{
	return after.number > before.number;
}

bool is_unset(struct value before, struct value after)
{
	return before.number && !after.number;
}

bool cap_is_raised(struct value before, struct value after)
{
	return before.number && (!after.number || after.number > before.number);
}

bool selects_more(struct value before, struct value after)
{
	if (selectors_read_alike(before.spec, before.member, after.spec, after.member))
		return false;
	struct members had = members_written_out(after.arena, before.spec, before.member);
	struct members has = members_written_out(after.arena, after.spec, after.member);

	return !members_cover(&had, &has);
}

bool has_more_ids(struct value before, struct value after)
{
	id_ranges had = { 0 };
	id_ranges has = { 0 };

	memcpy(&had, before.member, sizeof had);
	memcpy(&has, after.member, sizeof has);
	had = id_ranges_join(after.arena, &had);
	vec_each(range, &has) {
		bool is_covered = false;

		vec_each(old, &had)
			is_covered |= id_range_has(*old, range->first) && id_range_has(*old, range->last);
		if (!is_covered)
			return true;
	}
	return false;
}
