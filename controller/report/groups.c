#include "controller/report/groups.h"

#include "policies/cabling/summary.h"

static guint likeness_hash(gconstpointer key)
{
	const struct change *change = key;

	return (change->summary ? g_str_hash(change->summary) : 0) + change->kind;
}

static gboolean are_alike(gconstpointer left, gconstpointer right)
{
	const struct change *a = left;
	const struct change *b = right;

	return a->kind == b->kind && a->action == b->action && a->severity == b->severity &&
	       !g_strcmp0(a->summary, b->summary) && !g_strcmp0(a->disruption, b->disruption);
}

struct change_groups change_groups_new(void)
{
	return (struct change_groups){ g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
				       g_hash_table_new(likeness_hash, are_alike) };
}

void change_groups_add(struct change_groups *groups, const struct change *change)
{
	GPtrArray *group = g_hash_table_lookup(groups->by_likeness, change);

	if (!group) {
		group = g_ptr_array_new();
		g_ptr_array_add(groups->list, group);
		g_hash_table_insert(groups->by_likeness, (gpointer)change, group);
	}
	g_ptr_array_add(group, (gpointer)change);
}

void change_groups_clear(struct change_groups *groups)
{
	g_hash_table_unref(groups->by_likeness);
	g_ptr_array_unref(groups->list);
}

const char *subjects_fold(struct arena *arena, GHashTable *subjects, size_t width)
{
	guint count;
	g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(subjects, &count);

	return names_summary_within(arena, names, count, width);
}

const char *change_group_subjects(struct arena *arena, const GPtrArray *group, size_t width)
{
	g_autoptr(GHashTable) subjects = g_hash_table_new(g_str_hash, g_str_equal);
	const struct change *const *changes = (const struct change *const *)group->pdata;

	for (guint i = 0; i < group->len; i++)
		g_hash_table_add(subjects, (gpointer)changes[i]->subject);
	return subjects_fold(arena, subjects, width);
}
