#include "policies/quarantine.h"

#include "policies/cabling/select.h"
#include "policies/cabling/summary.h"
#include "policies/gate/evidence.h"
#include "policies/gate/unseen.h"
#include "policies/tenants.h"
#include "schema/base/bitset.h"
#include "schema/fabric/place.h"

/* Some hosts' ports, of the fabric with every host of the roster put back. */
struct selection {
	struct scope scope;
	uint64_t *ports;
	size_t visits;
	const struct selector *in_vain; /* one that selects no host; or NULL */
};

static void note_port(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct selection *selection = context;
	const struct fabric *fabric = selection->scope.fabric;

	if (!port_is_host(fabric, port))
		return;
	/* A quarantine binds the whole adapter, and so each of its cables. */
	fabric_each_port(p, port_node(fabric, port))
		if (p == port || fabric_port(fabric, p)->peer != NONE)
			bitset_add(selection->ports, p);
	selection->visits++;
}

static bool select_hosts(struct arena *arena, const struct memory *memory, const struct scope *scope,
			 const struct selectors *selectors, struct selection *selection, GError **error)
{
	const struct gate_inputs inputs = { scope, memory, .manager = scope->fabric->local_port };
	const struct fabric *whole = fabric_with_unseen(arena, &inputs, true, true);

	*selection = (struct selection){ project_scope(arena, &inputs, scope->spec, whole, memory->roster),
					 .ports = arena_array(arena, uint64_t, bitset_words(whole->ports.count)) };
	struct select_cache *cache = select_cache_new(arena, &selection->scope);

	vec_each(selector, selectors) {
		size_t before = selection->visits;

		if (!select_cached_suspect(cache, &(struct selectors){ selector, 1 }, note_port, selection, NULL,
					   error))
			return false;
		if (selection->visits == before)
			selection->in_vain = selector;
	}
	return true;
}

bool quarantine_add(struct memory *memory, const struct scope *scope, const struct selectors *selectors,
		    const struct quarantined_port *like, GPtrArray *added, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	struct selection chosen;

	if (spec_is_open(scope->spec))
		return error_set(error,
				 "the fabric has no tenants: every host is a full member of the default partition, and "
				 "would still reach it; disable its link under topology.exceptions instead");
	if (!select_hosts(arena, memory, scope, selectors, &chosen, error))
		return false;
	if (chosen.in_vain)
		return error_set(error,
				 "`%s` selects no host, so nothing was changed; write it as in the file's partitions",
				 chosen.in_vain->text);
	const struct fabric *fabric = chosen.scope.fabric;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!bitset_has(chosen.ports, p) || port_is_quarantined(&chosen.scope, p))
			continue;
		struct quarantined_port entry = *like;

		entry.place = port_place(fabric, p);
		entry.cable = port_cable(fabric, p);
		g_strlcpy(entry.name, chosen.scope.identity->name[fabric_port(fabric, p)->node], sizeof entry.name);
		vec_push(&memory->quarantine, entry);
		g_ptr_array_add(added, g_strdup(port_name(arena, &chosen.scope, p)));
	}
	return true;
}

bool quarantine_reaches_all(const struct memory *memory, const struct scope *scope, GError **error)
{
	bool hides_switch = fabric_hides_switch(scope, memory->roster, NULL);

	vec_each(entry, &memory->quarantine) {
		const struct roster_entry *known = roster_find(memory->roster, entry->place);
		uint32_t cable = fabric_find_place(scope->fabric, entry->cable);

		if (known && entry_may_be_hidden(scope->fabric, memory->roster, known, hides_switch) &&
		    (cable == NONE || !port_is_enforcing(scope->fabric, cable)))
			return error_set(error,
					 "noted, but %s keeps its P_Keys until %s answers; to cut it off now, disable "
					 "the links that lead to it",
					 entry->name, cable == NONE ? "its switch" : "it");
	}
	return true;
}

/* A host that has left for good is on no roster, so its name or its GUID must do. */
static bool is_named(const struct selectors *selectors, const struct quarantined_port *entry)
{
	vec_each(selector, selectors) {
		if (selector->kind == SELECT_ALL || selector->kind == SELECT_HOSTS ||
		    (selector->kind == SELECT_GUID && selector->guid == entry->place.node_guid))
			return true;
		for (size_t i = 0; selector->kind == SELECT_NAMES && i < selector->names.count; i++)
			if (g_str_equal(selector->names.items[i], entry->name))
				return true;
	}
	return false;
}

static bool is_selected(const struct selection *selection, const struct quarantined_port *entry)
{
	const struct fabric *fabric = selection->scope.fabric;
	uint32_t node = fabric_find_node(fabric, entry->place.node_guid);
	uint32_t cable = fabric_find_place(fabric, entry->cable);

	if (node != NONE)
		fabric_each_port(p, fabric_node(fabric, node))
			if (bitset_has(selection->ports, p))
				return true;
	return cable != NONE && fabric_port(fabric, cable)->peer != NONE &&
	       bitset_has(selection->ports, fabric_port(fabric, cable)->peer);
}

bool quarantine_release(struct memory *memory, const struct scope *scope, const struct selectors *selectors,
			GPtrArray *removed, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	struct selection chosen;
	uint64_t last_removed = 0;
	size_t kept = 0;

	if (!select_hosts(arena, memory, scope, selectors, &chosen, error))
		return false;
	vec_each(entry, &memory->quarantine) {
		if (!is_selected(&chosen, entry) && !is_named(selectors, entry)) {
			memory->quarantine.items[kept++] = *entry;
		} else if (entry->place.node_guid != last_removed) {
			last_removed = entry->place.node_guid;
			g_ptr_array_add(removed, g_strdup(entry->name));
		}
	}
	memory->quarantine.count = kept;
	return removed->len || error_set(error, "no host in quarantine matches that; `fabctl status` lists them");
}

static const struct quarantined_port *find_entry(const quarantine_list *list, struct port_place place)
{
	vec_each(entry, list)
		if (entry->place.node_guid == place.node_guid && entry->place.port_number == place.port_number)
			return entry;
	return NULL;
}

bool quarantine_merge(struct memory *memory, const quarantine_list *others, const quarantine_list *before)
{
	size_t count = memory->quarantine.count;

	vec_each(entry, others) {
		const struct quarantined_port *old = find_entry(before, entry->place);

		if (!(old && old->since == entry->since) && !find_entry(&memory->quarantine, entry->place))
			vec_push(&memory->quarantine, *entry);
	}
	return memory->quarantine.count > count;
}

void quarantine_report(const struct memory *memory, struct findings *findings)
{
	g_autoptr(arena_t) arena = arena_new();
	VEC(const char *) names = { 0 };

	vec_each(entry, &memory->quarantine) {
		if (!names.count || entry[-1].place.node_guid != entry->place.node_guid)
			vec_push(&names, entry->name);
		if (entry != vec_last(&memory->quarantine) && entry[1].since == entry->since &&
		    g_str_equal(entry[1].reason, entry->reason))
			continue;
		findings_add(findings,
			     (struct finding){ FINDING_PARTITION, SEVERITY_WARNING,
					       .subject = names_summary(arena, names.items, names.count) },
			     "in quarantine (%s), and so in no tenant until `fabctl release`", entry->reason);
		names.count = 0;
	}
	vec_free(&names);
}
