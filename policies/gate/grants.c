#include "policies/gate/grants.h"

#include "policies/cabling/silent.h"
#include "policies/gate/masters.h"
#include "policies/tenants.h"
#include "schema/base/bitset.h"
#include "schema/fabric/place.h"

/* Why a port waits, from the least reason to the one that is told first. */
enum reason { REASON_NONE, REASON_UNKNOWN_HOLDER, REASON_HOLDER, REASON_BREACH, REASON_CLAIM, REASON_DOUBT };

struct work {
	struct arena *arena; /* for the tables */
	struct arena *scratch;
	const struct facts *facts;
	const struct evidence *evidence;
	const struct scope *scope;
	const struct fabric *fabric;
	struct gate *gate;
	struct findings *findings;

	/* By P_Key, with its membership bit: a host that keeps it although the spec takes it away. */
	const char **holder;
	bool holders_unknown;       /* a silent switch hides hosts that may hold any key */
	struct idmap barred;        /* by membership_id(): grants that would break a guardrail */
	const uint64_t *split_keys; /* if frozen */
};

static struct pkey_table declared_for(const struct facts *facts, uint32_t port)
{
	return port_pkeys_in(facts->evidence->fabric, facts->inputs->declared, port);
}

/* What the spec gives a hidden host. Nothing, if that cannot be worked out. */
static struct pkey_table declared_for_hidden(const struct facts *facts, const struct roster_entry *entry)
{
	const struct projection *whole = facts->with_hidden;
	uint32_t port = fabric_find_place(whole->scope.fabric, entry->place);

	return port == NONE ? (struct pkey_table){ 0 } : port_pkeys_in(whole->scope.fabric, whole->tables, port);
}

/* A table for the port, with the entries of `from` at their indexes as far as `limit` gives them. */
static uint16_t *table_within(struct arena *arena, const struct port *port, struct pkey_table from,
			      struct pkey_table limit)
{
	uint16_t *table = arena_alloc(arena, port_pkeys_size(port), 1);

	for (unsigned i = 0; i < MIN(from.count, port->pkey_count); i++)
		table[i] = from.keys[i] & table_find(limit, from.keys[i]);
	return table;
}

void grants_revoke_from_silent(struct arena *arena, const struct facts *facts, const uint16_t **tables)
{
	const struct fabric *fabric = facts->evidence->fabric;

	if (facts->with_hidden->scope.fabric == fabric || !facts->inputs->scope->spec->subnet.enforce_partitions)
		return;
	vec_each(entry, &facts->evidence->roster->entries) {
		uint32_t port = fabric_find_place(fabric, entry->cable);

		if (port != NONE && port_can_enforce(fabric, port) && entry_is_hidden(fabric, entry, false))
			tables[port] = table_within(arena, fabric_port(fabric, port), port_pkeys(fabric, port),
						    declared_for_hidden(facts, entry));
	}
}

/* A quarantine only revokes, so neither a pause nor a doubt delays it. */
static bool is_left_alone(const struct work *work, uint32_t port)
{
	return work->facts->inputs->request->mode != GATE_ENFORCE && !port_is_quarantined(work->scope, port) &&
	       evidence_in_service(work->evidence, port);
}

static void note_holder(struct work *work, const char *name, struct pkey_table held, struct pkey_table declared)
{
	for (unsigned i = 0; i < held.count; i++) {
		if (!(held.keys[i] & ~table_find(declared, held.keys[i])))
			continue;
		if (!work->holder)
			work->holder = arena_array(work->scratch, const char *, UINT16_MAX + 1);
		work->holder[held.keys[i]] = name;
	}
}

/* A switch port that lets a full member through may face a limited one. */
static void note_holder_behind(struct work *work, const char *name, struct pkey_table let_through,
			       struct pkey_table declared)
{
	note_holder(work, name, let_through, declared);
	for (unsigned i = 0; i < let_through.count; i++)
		note_holder(work, name, (struct pkey_table){ &(uint16_t){ let_through.keys[i] & PKEY_BASE }, 1 },
			    declared);
}

/* One of those with whom the port would come to talk by this key; or NULL. */
static const char *find_new_partner(const struct work *work, uint32_t port, uint16_t key)
{
	if (!work->holder)
		return NULL;
	const char *full = table_find(evidence_held(work->evidence, port), key) ? NULL : work->holder[key | PKEY_FULL];

	return full || !(key & PKEY_FULL) ? full : work->holder[key & PKEY_BASE];
}

/* For a silent host that is not on the roster: the keys that its switch port keeps only because they may be its own. */
static void note_stranger(struct work *work, uint32_t port)
{
	struct pkey_table kept = port_is_enforcing(work->fabric, port) && work->gate->pkeys[port]
					 ? port_pkeys_in(work->fabric, work->gate->pkeys, port)
					 : port_pkeys(work->fabric, port);
	uint16_t *certain = arena_array(work->scratch, uint16_t, kept.count);

	for (unsigned i = 0; i < kept.count; i++) {
		const struct spec_partition *partition = spec_find_partition(work->scope->spec, kept.keys[i]);

		if (partition && silent_host_must_match(work->scope, port, &partition->full))
			certain[i] = partition->pkey | PKEY_FULL;
		else if (partition && silent_host_must_match(work->scope, port, &partition->limited))
			certain[i] = partition->pkey;
	}
	/* Its switch is about to join the rest, which would grant it all that the port lets through. */
	if (work->evidence->cut_off && work->evidence->cut_off[fabric_port(work->fabric, port)->node] &&
	    port_is_enforcing(work->fabric, port) && work->gate->pkeys[port]) {
		work->gate->pkeys[port] = table_within(work->arena, fabric_port(work->fabric, port), kept,
						       (struct pkey_table){ certain, kept.count });
		return;
	}
	note_holder_behind(
		work, arena_printf(work->scratch, "the silent host on %s", port_name(work->scratch, work->scope, port)),
		kept, (struct pkey_table){ certain, kept.count });
}

static void note_hidden_holders(struct work *work, uint64_t *accounted_for)
{
	const struct projection *whole = work->facts->with_hidden;

	for (size_t i = work->evidence->seen; i < work->evidence->roster->entries.count; i++) {
		const struct roster_entry *entry = &work->evidence->roster->entries.items[i];

		if (entry->node_type == NODE_SWITCH || !entry_is_hidden(work->fabric, entry, work->facts->hides_switch))
			continue;
		uint32_t cable = fabric_find_place(work->fabric, entry->cable);
		uint32_t port = fabric_find_place(whole->scope.fabric, entry->place);
		struct pkey_table declared = declared_for_hidden(work->facts, entry);
		const char *name =
			arena_printf(work->scratch, "%s, which cannot be reached,",
				     port == NONE ? entry->name : port_name(work->scratch, &whole->scope, port));

		if (cable != NONE)
			bitset_add(accounted_for, cable);
		if (cable != NONE && port_is_enforcing(work->fabric, cable) && work->gate->pkeys[cable]) {
			note_holder_behind(work, name, port_pkeys_in(work->fabric, work->gate->pkeys, cable), declared);
			continue;
		}
		note_holder(work, name, entry->held, declared);
		note_holder(work, name, entry->sent, declared);
		if (cable != NONE && entry->keys_source != KEYS_OF_HOST)
			note_holder_behind(work, name, port_pkeys(work->fabric, cable), declared);
	}
}

static void find_holders(struct work *work)
{
	const struct fabric *fabric = work->fabric;
	uint64_t *accounted_for = arena_array(work->scratch, uint64_t, bitset_words(fabric->ports.count));

	note_hidden_holders(work, accounted_for);
	fabric_each_port_in(p, fabric, work->evidence->focus)
	{
		if (port_hides_device(fabric, p) && !bitset_has(accounted_for, p) &&
		    port_faces_silent_host(work->scope, p))
			note_stranger(work, p);
		else if (is_left_alone(work, p) && port_is_host(fabric, p) &&
			 !table_covers(declared_for(work->facts, p), evidence_usable(work->evidence, p)))
			note_holder(work, port_name(work->scratch, work->scope, p), evidence_usable(work->evidence, p),
				    declared_for(work->facts, p));
	}
	/* On an open fabric, the hidden hosts reach all the others as it is. */
	work->holders_unknown =
		work->facts->hides_switch && !work->evidence->roster->complete &&
		!fabric_is_seen_open(work->evidence, work->facts->inputs->memory, work->facts->inputs->manager);
}

/* Joining a part to the rest grants whatever its hosts hold, and those that do not answer can give nothing up. */
static void sever_silent_devices(struct work *work)
{
	const struct fabric *fabric = work->fabric;

	for (uint32_t p = 0; work->evidence->cut_off && p < fabric->ports.count; p++) {
		if (!work->evidence->cut_off[fabric_port(fabric, p)->node] || !port_hides_device(fabric, p))
			continue;
		if (!work->gate->severed)
			work->gate->severed = arena_array(work->arena, uint64_t, bitset_words(fabric->ports.count));
		bitset_add(work->gate->severed, p);
	}
}

/* The port may be a hidden host's. */
static bool holds_key(const struct work *work, uint32_t port, uint16_t key)
{
	const struct fabric *whole = work->facts->with_hidden->scope.fabric;

	if (port < work->fabric->ports.count && port_is_endport(work->fabric, port))
		return table_find(evidence_held(work->evidence, port), key);
	const struct roster_entry *entry = roster_find(work->evidence->roster, port_place(whole, port));

	return !entry || entry->keys_source != KEYS_OF_HOST || table_find(entry->held, key) ||
	       table_find(entry->sent, key);
}

/* It is enough that one side does without the key: one of which no port has it yet, and of two such the smaller. */
static void bar_breach(struct work *work, const struct breach *breach)
{
	bool has_holder[2] = { false, false };

	for (unsigned side = 0; side < 2; side++)
		vec_each(port, &breach->sides[side])
			has_holder[side] |= breach->pkey == PKEY_DEFAULT || holds_key(work, *port, breach->pkey);
	for (unsigned side = 0; side < 2; side++) {
		size_t others = breach->sides[!side].count;
		bool is_spared =
			others && !has_holder[!side] && (has_holder[side] || breach->sides[side].count > others);

		for (size_t i = 0; !is_spared && i < breach->sides[side].count; i++)
			idmap_put(&work->barred, membership_id(breach->sides[side].items[i], breach->pkey), 0);
	}
}

/* Whether all that the host gains by its name, it has had already. */
static bool claim_is_borne_out(const struct facts *facts, uint32_t port, uint16_t key)
{
	const struct fabric *fabric = facts->evidence->fabric;
	uint16_t anyway = table_find(port_pkeys_in(fabric, facts->nameless, port), key);

	return !(key & ~(anyway | table_find(evidence_last(facts->evidence, port), key)));
}

bool grants_confirm_claim(const struct facts *facts, uint32_t node)
{
	const struct fabric *fabric = facts->evidence->fabric;
	const struct host_name *name = &facts->inputs->scope->identity->host_name[node];
	bool may_be_new = !name->dispute && !name->may_be_outdated && !facts->evidence->roster->inherits_dispute;

	if (facts->is_frozen)
		return false;
	if (!facts->nameless || (may_be_new && !tenancy_has_tenants(facts->tenancy)))
		return true;
	fabric_each_port(p, fabric_node(fabric, node)) {
		struct pkey_table declared = declared_for(facts, p);

		if (!declared.count || (may_be_new && !evidence_last(facts->evidence, p).count))
			continue;
		for (unsigned i = 0; i < declared.count; i++)
			if (!claim_is_borne_out(facts, p, declared.keys[i]))
				return false;
	}
	return true;
}

static enum reason reason_to_withhold(const struct work *work, uint32_t port, uint16_t key, bool is_claim)
{
	const struct evidence *evidence = work->evidence;
	uint16_t base = key & PKEY_BASE;

	/* Hosts reach the manager through the default partition. */
	if (key == PKEY_DEFAULT || (base == PKEY_DEFAULT && port == work->facts->inputs->manager) ||
	    !(key & ~table_find(evidence_held(evidence, port), key)))
		return REASON_NONE;
	/* One that was cut off with its link up keeps what both it and the spec say, unless that joins it to others. */
	if (work->facts->is_frozen && (!link_is_past_init(work->fabric, port) || bitset_has(work->split_keys, base) ||
				       key & ~table_find(evidence_usable(evidence, port), key)))
		return REASON_DOUBT;
	if (is_claim && !claim_is_borne_out(work->facts, port, key))
		return REASON_CLAIM;
	if (idmap_get(&work->barred, membership_id(port, key)) != NONE)
		return REASON_BREACH;
	if (base == PKEY_DEFAULT)
		return REASON_NONE;
	if (find_new_partner(work, port, key))
		return REASON_HOLDER;
	return work->holders_unknown ? REASON_UNKNOWN_HOLDER : REASON_NONE;
}

static const char *explain(const struct work *work, enum reason reason, uint32_t port, uint16_t key)
{
	switch (reason) {
	case REASON_DOUBT:
		return work->facts->inputs->request->doubt;
	case REASON_CLAIM:
		return "nothing shows that the name it gives is its own; check that, and accept it with `fabctl apply`";
	case REASON_BREACH:
		return "that would break a guardrail; mend the cabling, or the file";
	case REASON_HOLDER:
		return arena_printf(work->scratch,
				    "%s has yet to give that P_Key up; bring it back, or disable the links to it",
				    find_new_partner(work, port, key));
	default:
		return "a device that does not answer may hide hosts that still hold that P_Key; bring it back, or "
		       "disable the links to it";
	}
}

static void report_waiting(struct work *work, uint32_t port, const char *verb, uint16_t key, enum reason reason)
{
	const struct spec_partition *partition = spec_find_partition(work->scope->spec, key);
	struct finding finding = port_finding(work->scratch, work->scope, port, FINDING_PARTITION, SEVERITY_ERROR);

	work->gate->waiting++;
	if (partition)
		finding.at = partition->at;
	findings_add(work->findings, finding, "waits to %s %s, because %s", verb,
		     partition ? partition->name : arena_printf(work->scratch, "partition 0x%04x", key & PKEY_BASE),
		     explain(work, reason, port, key));
}

/* For a port that gets this table, and not the declared one, since the spec is in doubt. */
static void report_difference(struct work *work, uint32_t port, struct pkey_table table)
{
	struct pkey_table declared = declared_for(work->facts, port);
	const struct pkey_table from[] = { declared, table };
	const struct pkey_table to[] = { table, declared };
	static const char *const verbs[2][2] = { { "join", "become a full member of" },
						 { "leave", "become a limited member of" } };

	for (unsigned way = 0; way < 2; way++)
		for (unsigned i = 0; i < from[way].count; i++) {
			uint16_t key = from[way].keys[i];

			if (key & ~table_find(to[way], key)) {
				report_waiting(work, port, verbs[way][table_find(to[way], key) != 0], key,
					       REASON_DOUBT);
				return;
			}
		}
}

/* The declared table less what is withheld; NULL if nothing is. */
static const uint16_t *reduce(struct work *work, uint32_t index)
{
	const struct port *port = fabric_port(work->fabric, index);
	struct pkey_table declared = declared_for(work->facts, index);
	bool is_claim = host_name_needs_proof(&work->scope->identity->host_name[port->node]) &&
			!work->facts->is_frozen && !grants_confirm_claim(work->facts, port->node);
	enum reason first = REASON_NONE;
	uint16_t first_key = 0;
	uint16_t *table = NULL;

	for (unsigned i = 0; i < declared.count; i++) {
		uint16_t key = declared.keys[i];
		enum reason reason = key ? reason_to_withhold(work, index, key, is_claim) : REASON_NONE;

		if (!reason)
			continue;
		table = table ? table : table_within(work->arena, port, declared, declared);
		table[i] = (key & PKEY_BASE) == PKEY_DEFAULT
				   ? PKEY_DEFAULT
				   : key & table_find(evidence_held(work->evidence, index), key);
		first_key = reason > first ? key : first_key;
		first = MAX(first, reason);
	}
	if (!table)
		return NULL;
	/* An endport's index 0 is never left empty. */
	for (unsigned i = 1; i < declared.count && !table[0]; i++)
		if ((table[i] & PKEY_BASE) == PKEY_DEFAULT) {
			table[0] = table[i];
			table[i] = 0;
		}
	report_waiting(work, index,
		       table_find((struct pkey_table){ table, declared.count }, first_key) ? "become a full member of"
											   : "join",
		       first_key, first);
	return table;
}

/* A copy for the port. Whatever else stays, the manager's is a full member of the default partition. */
static const uint16_t *keep(const struct work *work, uint32_t index, struct pkey_table from)
{
	const struct port *port = fabric_port(work->fabric, index);
	uint32_t manager = work->facts->inputs->manager;
	uint16_t *table = table_within(work->arena, port, from, from);

	for (unsigned i = 0; (index == manager || port->peer == manager) && i < port->pkey_count; i++)
		if ((table[i] & PKEY_BASE) == PKEY_DEFAULT)
			table[i] |= PKEY_FULL;
	return table;
}

/* A switch port that is left alone does not stop enforcing, nor start to on a table that is not its host's. */
static void leave_switch_port(struct work *work, uint32_t index)
{
	const struct port *port = fabric_port(work->fabric, index);
	bool enforces =
		port_get(work->fabric, index, PI_ENFORCE_INBOUND) || port_get(work->fabric, index, PI_ENFORCE_OUTBOUND);
	bool may_start = work->gate->pkeys[index] && port->peer != NONE &&
			 table_same_keys(port_pkeys(work->fabric, index), port_pkeys(work->fabric, port->peer));

	work->gate->pkeys[index] = enforces || may_start ? keep(work, index, port_pkeys(work->fabric, index)) : NULL;
}

/* The switch port of a host that gets other keys than the declared ones. */
static void follow_host(struct work *work, uint32_t host)
{
	uint32_t index = fabric_port(work->fabric, host)->peer;

	if (index == NONE || !port_can_enforce(work->fabric, index) ||
	    !(work->gate->pkeys[index] || work->facts->is_frozen))
		return;
	struct pkey_table keys = port_pkeys_in(work->fabric, work->gate->pkeys, host);
	struct pkey_table layout = declared_for(work->facts, index);

	if (table_covers(port_pkeys(work->fabric, index), keys))
		layout = port_pkeys(work->fabric, index);
	else if (!table_covers(layout, keys))
		layout = keys;
	work->gate->pkeys[index] = table_within(work->arena, fabric_port(work->fabric, index), layout, keys);
}

static void decide_endport(struct work *work, uint32_t port)
{
	const struct gate_request *request = work->facts->inputs->request;
	const uint16_t **tables = work->gate->pkeys;
	bool is_host = port_is_host(work->fabric, port);
	bool is_left = is_left_alone(work, port);

	if (port_is_quarantined(work->scope, port)) {
		follow_host(work, port);
		return;
	}
	struct pkey_table held =
		is_host && work->facts->is_frozen ? evidence_held(work->evidence, port) : (struct pkey_table){ 0 };

	if (is_left || held.count) {
		tables[port] = keep(work, port, is_left ? port_pkeys(work->fabric, port) : held);
		if (request->mode == GATE_DOUBT && is_host)
			report_difference(work, port, port_pkeys_in(work->fabric, tables, port));
	} else if (is_host) {
		const uint16_t *reduced = reduce(work, port);

		if (!reduced && !work->facts->is_frozen)
			return;
		tables[port] = reduced ? reduced : tables[port];
	}
	if (!is_left)
		follow_host(work, port);
}

void grants_withhold(struct arena *arena, const struct facts *facts, struct gate *gate, struct findings *findings)
{
	g_autoptr(arena_t) scratch = arena_new();
	const struct scope *scope = facts->inputs->scope;
	struct work work = { arena, scratch, facts, facts->evidence, scope, scope->fabric, gate, .findings = findings };
	bool enforces = facts->inputs->request->mode == GATE_ENFORCE;

	for (uint32_t p = 0; !enforces && p < work.fabric->ports.count; p++)
		if (port_can_enforce(work.fabric, p) && !port_is_isl(work.fabric, p) &&
		    is_left_alone(&work, port_faces_endport(work.fabric, p) ? fabric_port(work.fabric, p)->peer : p))
			leave_switch_port(&work, p);
	if (facts->is_frozen)
		work.split_keys = evidence_split_keys(facts->evidence);
	if (spec_has_tenants(scope->spec))
		find_holders(&work);
	if (work.holder || work.holders_unknown)
		sever_silent_devices(&work);
	vec_each(breach, &facts->breaches->list)
		bar_breach(&work, breach);
	if (!enforces || work.holder || work.holders_unknown || work.barred.count || facts->nameless)
		fabric_each_port_in(p, work.fabric,
				    facts->evidence->focus) if (gate->pkeys[p] && port_is_endport(work.fabric, p) &&
								(scope->identity->use[p] != USE_ISOLATED ||
								 is_left_alone(&work, p))) decide_endport(&work, p);
	idmap_clear(&work.barred);
}
