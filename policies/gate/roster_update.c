#include "policies/gate/roster_update.h"

#include "policies/cabling/description.h"
#include "policies/cabling/silent.h"
#include "policies/gate/grants.h"
#include "policies/gate/rest.h"
#include "policies/tenants.h"
#include "schema/fabric/place.h"

/* The port's entry on the cable that it has now. */
static struct roster_entry entry_for(const struct roster *roster, const struct fabric *fabric, uint32_t port)
{
	const struct roster_entry *known = roster_find(roster, port_place(fabric, port));
	struct roster_entry entry = { .place = port_place(fabric, port), .name = "" };

	if (known && port_place_equal(known->cable, port_cable(fabric, port)))
		entry = *known;
	entry.port_guid = fabric_port(fabric, port)->guid;
	entry.cable = port_cable(fabric, port);
	entry.node_type = (uint8_t)port_node(fabric, port)->type;
	return entry;
}

/* Of every port of the node, in sight or not. */
static void add_named(struct roster *next, const struct roster *roster, const struct fabric *fabric, uint32_t node,
		      const char *name, enum name_status status)
{
	fabric_each_port(p, fabric_node(fabric, node)) {
		const struct roster_entry *known = roster_find(roster, port_place(fabric, p));

		if (!known && !port_is_endport(fabric, p))
			continue;
		struct roster_entry entry = port_is_endport(fabric, p) ? entry_for(roster, fabric, p) : *known;

		entry.name = name;
		entry.name_status = (uint8_t)status;
		entry.may_be_renamed = false;
		roster_add(next, entry);
	}
}

static struct roster *add_rest(struct roster *next, const struct roster *roster)
{
	vec_each(entry, &roster->entries)
		roster_add(next, *entry);
	return next;
}

/* Whether it is a host that gives this name, or that gave it last. */
static bool goes_by(const struct roster *roster, const struct node *node, const char *name)
{
	const struct roster_entry *known = roster_find_node(roster, node);

	return node->type != NODE_SWITCH &&
	       g_str_equal(known && description_is_factory(node->description) ? known->name : node->description, name);
}

struct roster *roster_accept_names(const struct roster *roster, const struct fabric *fabric,
				   const struct accepted_names *names)
{
	struct roster *next = roster_new(roster);
	g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);

	next->inherits_dispute = false;
	vec_each(accepted, names) {
		uint32_t node = fabric_find_node(fabric, accepted->node_guid);

		if (node == NONE || !goes_by(roster, fabric_node(fabric, node), accepted->name))
			continue;
		add_named(next, roster, fabric, node, accepted->name, NAME_ACCEPTED);
		g_hash_table_add(given, accepted->name);
	}
	vec_each(known, &roster->entries) {
		uint32_t node = fabric_find_node(fabric, known->place.node_guid);
		struct roster_entry entry = *known;

		if (entry.node_type != NODE_SWITCH && g_hash_table_contains(given, entry.name) &&
		    (node == NONE || !g_str_equal(fabric_node(fabric, node)->description, entry.name))) {
			entry.name = "";
			entry.name_status = NAME_NONE;
		}
		roster_add(next, entry);
	}
	return next;
}

/* An adapter that has taken another's cable and name since is the same host, and `names` has yet to say so. */
static bool has_successor(const struct roster *roster, const struct idmap *by_cable, const struct roster *names,
			  const struct roster_entry *named)
{
	uint32_t index = idmap_get(by_cable, port_place_id(named->cable));
	const struct roster_entry *there = index == NONE ? NULL : &roster->entries.items[index];

	return there && !roster_find(roster, named->place) && !roster_find(names, there->place) &&
	       g_str_equal(there->name, named->name);
}

struct roster *roster_take_names(const struct roster *roster, const struct roster *names)
{
	struct roster *next = roster_new(roster);
	g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
	struct idmap by_cable = { 0 };

	vec_each(known, &roster->entries)
		if (known->name_status == NAME_ACCEPTED && known->cable.node_guid)
			idmap_put(&by_cable, port_place_id(known->cable), (uint32_t)(known - roster->entries.items));
	vec_each(named, &names->entries) {
		const struct roster_entry *known = roster_find(roster, named->place);
		struct roster_entry entry = known ? *known : *named;

		if (has_successor(roster, &by_cable, names, named))
			continue;
		entry.name = named->name;
		entry.name_status = NAME_ACCEPTED;
		entry.may_be_renamed = false;
		entry.may_be_up |= !known;
		roster_add(next, entry);
		g_hash_table_add(given, (char *)named->name);
	}
	idmap_clear(&by_cable);
	vec_each(known, &roster->entries) {
		struct roster_entry entry = *known;

		if (entry.node_type != NODE_SWITCH && g_hash_table_contains(given, entry.name)) {
			entry.name = "";
			entry.name_status = NAME_NONE;
		}
		roster_add(next, entry);
	}
	return next;
}

struct roster *roster_without_claims(const struct roster *roster, const struct scope *scope)
{
	struct roster *next = NULL;

	for (uint32_t n = 0; n < scope->fabric->nodes.count; n++) {
		if (!host_name_needs_proof(&scope->identity->host_name[n]))
			continue;
		next = next ? next : roster_new(roster);
		add_named(next, roster, scope->fabric, n, "", NAME_ACCEPTED);
	}
	return next ? add_rest(next, roster) : NULL;
}

struct roster *roster_learn_names(const struct roster *roster, const struct scope *scope, bool is_undisputed)
{
	struct roster *next = roster_new(roster);

	for (uint32_t n = 0; n < scope->fabric->nodes.count; n++) {
		const struct host_name *name = &scope->identity->host_name[n];
		const struct roster_entry *known = roster_find_node(roster, fabric_node(scope->fabric, n));
		bool is_new = !known || !known->name_status;

		/* A spec that gives names no meaning takes any, and a standby's may yet be refused. */
		if (name->status && !name->dispute &&
		    (is_new || (is_undisputed && g_str_equal(known->name, name->text))))
			add_named(next, roster, scope->fabric, n, name->text,
				  is_undisputed ? NAME_ACCEPTED : NAME_CLAIMED);
	}
	return add_rest(next, roster);
}

static void note_keys(struct roster_entry *entry, const struct facts *facts, uint32_t port,
		      const uint16_t *const *permitted)
{
	const struct evidence *evidence = facts->evidence;
	bool in_service = evidence_in_service(evidence, port);

	if (facts->is_frozen && (entry->keys_source == KEYS_OF_SWITCH_PORT || !evidence_held(evidence, port).count)) {
		entry->held = evidence_last(evidence, port);
		entry->keys_source = KEYS_OF_SWITCH_PORT;
	} else if (in_service || entry->keys_source == KEYS_OF_SWITCH_PORT) {
		entry->held = evidence_held(evidence, port);
		entry->keys_source = in_service ? KEYS_OF_HOST : KEYS_UNKNOWN;
	}
	entry->sent = port_pkeys_in(evidence->fabric, permitted, port);
	if (in_service && table_same_keys(entry->sent, evidence_usable(evidence, port)))
		entry->sent = (struct pkey_table){ 0 };
}

static void record_node(struct roster *next, const struct facts *facts, uint32_t node, const uint16_t *const *permitted,
			void (*put)(struct roster *roster, struct roster_entry entry))
{
	const struct scope *scope = facts->inputs->scope;
	const struct host_name *name = &scope->identity->host_name[node];
	bool is_switch = fabric_node(scope->fabric, node)->type == NODE_SWITCH;
	bool is_confirmed = name->status == NAME_CLAIMED && grants_confirm_claim(facts, node);

	for (uint32_t p = fabric_node(scope->fabric, node)->first_port;
	     p <= fabric_node(scope->fabric, node)->first_port +
			  (is_switch ? 0 : fabric_node(scope->fabric, node)->port_count);
	     p++) {
		if (!port_is_endport(scope->fabric, p))
			continue;
		struct roster_entry entry = entry_for(facts->evidence->roster, scope->fabric, p);

		entry.name = name->status || is_switch ? name->text : "";
		entry.name_status = is_confirmed ? NAME_ACCEPTED : (uint8_t)name->status;
		entry.may_be_up = true;
		entry.may_be_renamed = name->may_be_outdated;
		if (port_is_host(scope->fabric, p))
			note_keys(&entry, facts, p, permitted);
		put(next, entry);
	}
}

/* Returns false if nothing is left to keep of it. */
static bool update_unseen(struct roster_entry *entry, const struct facts *facts)
{
	const struct scope *scope = facts->inputs->scope;
	uint32_t cable = fabric_find_place(scope->fabric, entry->cable);
	uint32_t successor = cable == NONE ? NONE : fabric_port(scope->fabric, cable)->peer;
	const struct host_name *name =
		successor == NONE ? NULL : &scope->identity->host_name[fabric_port(scope->fabric, successor)->node];

	entry->may_be_up = entry_is_hidden(scope->fabric, entry, facts->hides_switch) ||
			   (facts->is_frozen && entry_is_cut_off(scope->fabric, entry));
	if (entry->may_be_up || entry->node_type == NODE_SWITCH)
		return true;
	/* It must not get back, on the strength of having held it, a key that the new spec may take away. */
	if (facts->inputs->request->is_change) {
		entry->held = entry->sent = (struct pkey_table){ 0 };
		entry->keys_source = KEYS_UNKNOWN;
	}
	if (name && name->status && g_str_equal(name->text, entry->name))
		return false;
	if (name && name->status)
		entry->cable = (struct port_place){ 0 };
	return entry->name_status || (entry->keys_source && !name);
}

/* Whether some silent host is in service with keys that the roster lacks. Its switch may fall silent too. */
static bool misses_silent_host(const struct evidence *evidence, const struct scope *scope)
{
	const struct roster *roster = evidence->roster;

	fabric_each_port_in(p, scope->fabric, evidence->focus)
	{
		if (!port_faces_silent_host(scope, p) || port_get(scope->fabric, p, PI_STATE) <= PORT_INIT)
			continue;
		bool is_known = false;

		vec_each(entry, &roster->entries)
			is_known |= entry->may_be_up && entry->keys_source == KEYS_OF_HOST &&
				    port_place_equal(entry->cable, port_place(scope->fabric, p));
		if (!is_known)
			return true;
	}
	return false;
}

/* The ports at rest keep their entries. NULL if another entry has to go. */
static struct roster *record_focus(const struct facts *facts, const uint16_t *const *permitted)
{
	const struct evidence *evidence = facts->evidence;
	g_autoptr(roster_t) next = roster_revise(evidence->roster);

	fabric_each_port_in(p, evidence->fabric, evidence->focus) if (port_is_endport(evidence->fabric, p))
		record_node(next, facts, fabric_port(evidence->fabric, p)->node, permitted, roster_replace);
	for (size_t i = evidence->seen; i < next->entries.count; i++) {
		struct roster_entry entry = next->entries.items[i];

		if (!update_unseen(&entry, facts))
			return NULL;
		roster_replace(next, entry);
	}
	return g_steal_pointer(&next);
}

static struct roster *record_all(const struct facts *facts, const uint16_t *const *permitted, size_t *seen)
{
	const struct roster *roster = facts->evidence->roster;
	struct roster *next = roster_new(roster);

	for (uint32_t n = 0; n < facts->evidence->fabric->nodes.count; n++)
		record_node(next, facts, n, permitted, roster_add);
	*seen = next->entries.count;
	vec_each(known, &roster->entries) {
		struct roster_entry entry = *known;

		if (!roster_find(next, entry.place) && update_unseen(&entry, facts))
			roster_add(next, entry);
	}
	return next;
}

struct roster *roster_record(const struct facts *facts, const uint16_t *const *permitted, size_t *seen)
{
	struct roster *next = facts->evidence->focus ? record_focus(facts, permitted) : NULL;

	*seen = facts->evidence->seen;
	next = next ? next : record_all(facts, permitted, seen);
	next->complete =
		(next->complete || !facts->hides_switch) && !misses_silent_host(facts->evidence, facts->inputs->scope);
	return next;
}

/* The port of an entry, if it is a host that is in service on the same cable, and its table has been read. */
static uint32_t find_readable(const struct evidence *evidence, const struct roster_entry *entry)
{
	const struct fabric *fabric = evidence->fabric;
	uint32_t port = fabric_find_place(fabric, entry->place);

	return port != NONE && port_is_host(fabric, port) && fabric_port(fabric, port)->known & KNOWN_PKEYS &&
			       evidence_entry(evidence, port) && evidence_in_service(evidence, port)
		       ? port
		       : NONE;
}

struct roster *roster_settle(const struct roster *roster, const struct fabric *fabric, const struct rest *rest)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct evidence evidence = rest ? (struct evidence){ arena, fabric, roster, .cut_off = rest->cut_off }
					      : evidence_gather(arena, fabric, roster);
	struct roster *next = roster_revise(roster);

	vec_each(known, &roster->entries) {
		struct roster_entry entry = *known;
		uint32_t port = entry.sent.count ? find_readable(&evidence, known) : NONE;

		if (port != NONE && entry.keys_source != KEYS_OF_SWITCH_PORT &&
		    table_same_keys(entry.sent, evidence_usable(&evidence, port))) {
			entry.held = entry.sent;
			entry.sent = (struct pkey_table){ 0 };
			entry.keys_source = KEYS_OF_HOST;
			roster_replace(next, entry);
		}
	}
	return next;
}

/* While Sets were on their way, any mixture of the two tables may be the roster's keeper's own. */
static bool is_foreign(const struct roster_entry *entry, struct pkey_table table)
{
	for (unsigned i = 0; i < table.count; i++)
		if (table.keys[i] & ~(table_find(entry->held, table.keys[i]) | table_find(entry->sent, table.keys[i])))
			return true;
	return !entry->sent.count && !table_covers(table, entry->held);
}

bool roster_is_overtaken(const struct roster *roster, const struct fabric *fabric, bool spec_enforces)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct evidence evidence = evidence_gather(arena, fabric, roster);

	vec_each(entry, &roster->entries) {
		uint32_t port = entry->keys_source == KEYS_OF_HOST ? find_readable(&evidence, entry) : NONE;

		if (port == NONE || !is_foreign(entry, port_pkeys(fabric, port)))
			continue;
		uint32_t peer = fabric_port(fabric, port)->peer;

		/* A manager writes both ends. One alone is drift. */
		if (!spec_enforces || peer == NONE || !port_can_enforce(fabric, peer) ||
		    is_foreign(entry, port_pkeys(fabric, peer)))
			return true;
	}
	return false;
}

static struct roster *forget(const struct roster *roster, bool by_fabctl)
{
	struct roster *next = roster_new(roster);

	next->complete = false;
	vec_each(known, &roster->entries) {
		struct roster_entry entry = *known;

		entry.held = entry.sent = (struct pkey_table){ 0 };
		entry.keys_source = KEYS_UNKNOWN;
		entry.may_be_renamed |= by_fabctl;
		/* Whether a host has yet to give its first name is no longer known either. */
		if (entry.name_status || entry.node_type == NODE_SWITCH)
			roster_add(next, entry);
	}
	return next;
}

struct roster *roster_forget_keys(const struct roster *roster)
{
	return forget(roster, false);
}

struct roster *roster_inherit(const struct roster *roster, const struct fabric *fabric, bool disputed)
{
	g_autoptr(roster_t) forgetful = forget(roster, true);
	struct roster *next = roster_new(forgetful);

	next->inherits_dispute |= disputed;
	/* The name that it refused may be one that is on this roster: the host's keys must bear each out again. */
	for (uint32_t n = 0; disputed && n < fabric->nodes.count; n++) {
		const struct node *node = fabric_node(fabric, n);
		const struct roster_entry *known = roster_find_node(forgetful, node);

		if (known && node->type != NODE_SWITCH && g_str_equal(known->name, node->description) &&
		    node_is_live(fabric, n))
			add_named(next, forgetful, fabric, n, known->name, NAME_CLAIMED);
	}
	return add_rest(next, forgetful);
}
