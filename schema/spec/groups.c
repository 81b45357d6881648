/* The `groups` section. */
#include "schema/base/text.h"
#include "schema/spec/bounds.h"
#include "schema/spec/loader.h"

static const struct field group_fields[] = {
	{ "name", INTO(struct spec_group, name), .read = read_name, .required = true },
	{ "members", INTO(struct spec_group, members), SELECTORS },
	{ 0 },
};

static bool read_group(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec *spec = target;
	struct spec_group group = { .at = value->at };
	bool sound = read_mapping(loader, field->key, group_fields, value, &group);

	if (group.name)
		spec->groups.items[declared_index(&loader->groups, group.name)] = group;
	return sound;
}

/* A group with its nested groups written out. */
struct extent {
	bool open;
	unsigned depth; /* 0 until it is measured */
	size_t selectors;
};

static bool measure(struct loader *loader, struct extent *extents, uint32_t index, unsigned level)
{
	const struct spec_group *group = &loader->spec->groups.items[index];
	struct extent *extent = &extents[index];

	if (extent->depth)
		return true;
	*extent = (struct extent){ .open = true, .depth = 1, .selectors = group->members.count };
	vec_each(member, &group->members) {
		if (member->kind != SELECT_GROUP)
			continue;
		const struct extent *inner = &extents[member->group];

		if (inner->open)
			return reject(loader, member->at, "`%s` makes the group `%s` contain itself; remove it",
				      member->text, group->name);
		if (level < MAX_NESTING && !measure(loader, extents, member->group, level + 1))
			return false;
		extent->depth = MAX(extent->depth, inner->depth + 1);
		extent->selectors += inner->selectors;
		if (level == MAX_NESTING || extent->depth > MAX_NESTING || extent->selectors > MAX_GROUP_SELECTORS)
			return reject(
				loader, member->at,
				"with `%s`, groups nest past the limit of %d levels or %s selectors; flatten them",
				member->text, MAX_NESTING, text_count(MAX_GROUP_SELECTORS).text);
	}
	extent->open = false;
	return true;
}

void read_groups(struct loader *loader, const struct tree *root)
{
	static const struct field field = { "groups", .read = read_group, .list = true };
	const struct tree *groups = tree_get(root, field.key);
	struct spec *spec = loader->spec;

	/* Names first: a group may refer to a later one. */
	for (uint32_t i = 0; groups && groups->kind == TREE_LIST && i < groups->count; i++) {
		const struct tree *name = tree_get(groups->items[i], "name");

		if (name && *name->text)
			declare(loader, &loader->groups, name->text, name);
	}
	spec->groups.count = loader->groups.names.count;
	spec->groups.items = arena_array(loader->arena, struct spec_group, spec->groups.count);
	read_key(loader, &field, root, spec);
	struct extent *extents = arena_array(loader->scratch, struct extent, spec->groups.count);

	for (uint32_t i = 0; i < spec->groups.count; i++)
		if (!measure(loader, extents, i, 1))
			break;
}
