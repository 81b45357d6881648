#include "policies/partitions.h"

#include "policies/cabling/select.h"
#include "policies/cabling/silent.h"
#include "policies/delegation/bounds.h"
#include "policies/misfit.h"
#include "schema/base/bitset.h"
#include "schema/base/shared_arena.h"
#include "schema/base/text.h"

/* A port's memberships form a list, the latest partition first. */
struct granted_key {
	const struct spec_partition *partition; /* only while the tables are being made */
	bool full, index0;
	uint16_t pkey;
	uint32_t next;
};

struct memberships {
	VEC(struct granted_key) list;
	uint32_t *first;    /* by port */
	uint64_t *endports; /* a bitset of those that are not isolated */
	size_t unenforced;  /* switch ports that face hosts and have no P_Key table */
	uint32_t first_unenforced;
	struct shared_arena *tables; /* with those that are made from these */
};

/* The table last laid out, and what from. Neighbours mostly hold the same keys and want the same, and so share it. */
struct layout {
	const uint16_t *table;
	const struct port *port;
	VEC(uint16_t) keys;
	uint16_t index0;
};

struct work {
	struct arena *arena;
	const struct scope *scope;
	const struct declared_keys *base; /* or NULL, like `focus` */
	uint64_t *focus;
	struct memberships *made;
	struct granted_key granting;
	const uint64_t *bounds; /* of the partition in hand, if it is delegated; else NULL */
	uint16_t *excepted;     /* by port: the P_Key of the latest partition whose `full_except` selects it */
	uint16_t *wanted;       /* by the low 15 bits, for the port in hand: the key, until it has been placed */
	VEC(uint16_t) keys;
	struct layout latest[2]; /* for a port that enforces, and for an endport */
	uint64_t *misfits;       /* unless NULL, takes the ports that would be the error */
	struct findings
		*overflows; /* takes the first port that cannot hold its keys, which is then no error; or NULL */
	size_t overflow_count;
	bool ignores_index0;
};

static void except(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct work *work = context;

	work->excepted[port] = work->granting.pkey;
}

static void join(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct work *work = context;
	uint32_t latest = work->made->first[port];

	if (selector && (port_is_quarantined(work->scope, port) || (work->bounds && !bitset_has(work->bounds, port)) ||
			 (work->granting.full && work->excepted[port] == work->granting.pkey)))
		return;
	if (latest != NONE && work->made->list.items[latest].partition == work->granting.partition) {
		work->made->list.items[latest].full |= work->granting.full;
		return;
	}
	work->granting.next = latest;
	work->made->first[port] = (uint32_t)work->made->list.count;
	vec_push(&work->made->list, work->granting);
}

static void claim_index0(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct work *work = context;
	uint32_t latest = work->made->first[port];

	if (latest != NONE && work->made->list.items[latest].partition == work->granting.partition)
		work->made->list.items[latest].index0 = true;
}

/* Hosts reach the SA through the default partition, so no file can take it from them. */
static void join_default(struct work *work, uint32_t manager)
{
	bitset_each(p, work->made->endports, work->scope->fabric->ports.count) {
		work->granting.full = p == manager;
		join(work, p, NULL);
	}
}

static bool gather(struct work *work, uint32_t manager, struct findings *findings, GError **error)
{
	struct fabric seen_from_manager = *work->scope->fabric;
	const struct scope scope = { work->scope->spec, &seen_from_manager, work->scope->identity };
	g_autoptr(arena_t) scratch = arena_new();
	struct select_cache *cache = select_cache_new(scratch, &scope);

	const uint64_t **bounds = arena_array(scratch, const uint64_t *, scope.spec->delegations.count);

	seen_from_manager.local_port = manager;
	for (size_t i = 0; i < scope.spec->delegations.count; i++) {
		bounds[i] =
			delegation_ports(scratch, &scope, cache, &scope.spec->delegations.items[i], findings, error);
		if (!bounds[i])
			return false;
	}
	vec_each(partition, &scope.spec->partitions) {
		/* A client's member that is down is no mistake in the file. */
		struct findings *advice = partition->delegation ? NULL : findings;

		work->bounds =
			partition->delegation ? bounds[partition->delegation - scope.spec->delegations.items] : NULL;
		work->granting = (struct granted_key){ partition, true, partition->index0, partition->pkey, NONE };
		if (!select_cached_suspect(cache, &partition->full_except, except, work, advice, error) ||
		    !select_cached(cache, &partition->full, join, work, advice, error))
			return false;
		work->granting.full = false;
		if (!select_cached(cache, &partition->limited, join, work, advice, error))
			return false;
		if (partition->pkey == PKEY_DEFAULT)
			join_default(work, manager);
		if (!select_cached(cache, &partition->index0_ports, claim_index0, work, advice, error))
			return false;
	}
	return true;
}

/* Lists the port's keys, the latest partition first, and finds the one that must be at index 0. */
static bool list_keys(struct work *work, uint32_t port, uint16_t *index0, GError **error)
{
	const struct spec_partition *front = NULL;

	work->keys.count = 0;
	for (uint32_t m = work->made->first[port]; m != NONE; m = work->made->list.items[m].next) {
		const struct spec_partition *partition = work->made->list.items[m].partition;

		vec_push(&work->keys, (uint16_t)(partition->pkey | (work->made->list.items[m].full ? PKEY_FULL : 0)));
		/* Every port is in the default partition, so its claim yields to a tenant's. */
		if (work->ignores_index0 || !work->made->list.items[m].index0 ||
		    (front && partition->pkey == PKEY_DEFAULT))
			continue;
		if (front)
			return error_set_at(error, front->at,
					    "%s is in both %s and %s, which each want P_Key index 0; remove it "
					    "from one%s",
					    port_name(work->arena, work->scope, port), partition->name, front->name,
					    partition->exclusive && front->exclusive ? ", since both are exclusive"
										     : ", or drop one `index0`");
		front = partition;
	}
	*index0 = front ? front->pkey : 0;
	return true;
}

static void place(struct work *work, uint16_t *table, unsigned index, uint16_t key)
{
	table[index] = work->wanted[key & PKEY_BASE];
	work->wanted[key & PKEY_BASE] = 0;
}

/* New keys avoid a slot that is being vacated, where a stale queue pair would pick them up. */
static void place_new_keys(struct work *work, const struct port *port, uint16_t *table)
{
	size_t left = work->keys.count;

	for (unsigned pass = 0; pass < 2; pass++) {
		for (unsigned i = 0; i < port->pkey_count; i++) {
			while (left && !work->wanted[work->keys.items[left - 1] & PKEY_BASE])
				left--;
			if (!left)
				return;
			if (!table[i] && (pass || !port->pkeys[i]))
				place(work, table, i, work->keys.items[left - 1]);
		}
	}
}

static bool layout_suits(const struct layout *layout, const struct work *work, const struct port *port, uint16_t index0)
{
	return layout->table && layout->index0 == index0 && layout->keys.count == work->keys.count &&
	       layout->port->pkey_count == port->pkey_count &&
	       (!work->keys.count ||
		!memcmp(layout->keys.items, work->keys.items, work->keys.count * sizeof *work->keys.items)) &&
	       !memcmp(layout->port->pkeys, port->pkeys, port->pkey_count * sizeof *port->pkeys);
}

/* Tables that follow from earlier ones are stored with those, so they must not pile up. */
static const uint16_t *keep_table(const struct work *work, const uint16_t *table, size_t size)
{
	return (work->base ? shared_arena_intern : shared_arena_copy)(work->made->tables, table, size);
}

/* The keys are known to fit. `table` is scratch space. */
static const uint16_t *lay_out(struct work *work, uint32_t index, uint16_t index0, uint16_t *table)
{
	const struct port *port = fabric_port(work->scope->fabric, index);
	size_t size = port_pkeys_size(port);
	bool is_endport = port_is_endport(work->scope->fabric, index);
	struct layout *latest = &work->latest[is_endport];

	if (layout_suits(latest, work, port, index0))
		return latest->table;
	bool same_size = latest->table && latest->port->pkey_count == port->pkey_count;

	latest->port = port;
	latest->index0 = index0;
	latest->keys.count = 0;
	memset(table, 0, size);
	vec_each(key, &work->keys) {
		vec_push(&latest->keys, *key);
		work->wanted[*key & PKEY_BASE] = *key;
	}
	/* An endport's index 0 is what applications use unless told otherwise, so it is never left empty. */
	if (!index0 && is_endport && !work->wanted[port->pkeys[0] & PKEY_BASE])
		index0 = PKEY_DEFAULT;
	if (index0)
		place(work, table, 0, index0);
	for (unsigned i = index0 ? 1 : 0; i < port->pkey_count; i++)
		if (port->pkeys[i])
			place(work, table, i, port->pkeys[i]);
	place_new_keys(work, port, table);
	if (!same_size || memcmp(latest->table, table, size) != 0)
		latest->table = keep_table(work, table, size);
	return latest->table;
}

static bool check_room(struct work *work, uint32_t member, uint32_t holder, GError **error)
{
	unsigned capacity = fabric_port(work->scope->fabric, holder)->pkey_count;

	if (work->keys.count <= capacity)
		return true;
	const struct position *at = &work->made->list.items[work->made->first[member]].partition->at;
	const char *name = port_name(work->arena, work->scope, member);

	if (holder == member)
		return error_set_at(error, *at,
				    "%s would be in %zu partitions, but its P_Key table holds only %u; take it out of "
				    "some%s",
				    name, work->keys.count, capacity,
				    port_on_switch(work->scope->fabric, member)
					    ? " (`all` includes switches; `hosts` does not)"
					    : "");
	return error_set_at(error, *at,
			    "%s would be in %zu partitions, but its switch port %s can enforce only %u P_Keys; take "
			    "it out of some, or set subnet.enforce_partitions to false",
			    name, work->keys.count, port_name(work->arena, work->scope, holder), capacity);
}

/* An audit goes on with those of the keys that the port holds, so that it still finds any that should not be there. */
static bool make_room(struct work *work, uint32_t member, uint32_t holder, GError **error)
{
	const struct port *port = fabric_port(work->scope->fabric, holder);
	g_autoptr(GError) cause = NULL;
	size_t kept = 0;

	if (check_room(work, member, holder, work->overflows ? &cause : error))
		return true;
	if (!work->overflows)
		return false;
	if (!work->overflow_count++)
		findings_add(work->overflows,
			     port_finding(work->arena, work->scope, member, FINDING_PARTITION, SEVERITY_ERROR),
			     "cannot hold its P_Keys, nor may others like it: %s", cause->message);
	vec_each(key, &work->keys)
		if (pkeys_find(port->pkeys, port->pkey_count, *key))
			work->keys.items[kept++] = *key;
	work->keys.count = kept;
	return true;
}

/* What a silent host may keep of a key that its switch port lets through. */
static uint16_t key_left(const struct scope *scope, uint32_t port, uint16_t key)
{
	const struct spec_partition *partition = spec_find_partition(scope->spec, key & PKEY_BASE);

	if (!partition)
		return 0;
	if (port_is_quarantined(scope, port))
		return partition->pkey == PKEY_DEFAULT ? PKEY_DEFAULT : 0;
	if (silent_host_may_match(scope, port, &partition->full) &&
	    !silent_host_must_match(scope, port, &partition->full_except))
		return key;
	return partition->pkey == PKEY_DEFAULT || silent_host_may_match(scope, port, &partition->limited)
		       ? key & PKEY_BASE
		       : 0;
}

/* A host cannot keep a partition by ceasing to answer: its switch port drops the keys that it has surely lost. */
static const uint16_t *fence(struct work *work, uint32_t index)
{
	const struct port *port = fabric_port(work->scope->fabric, index);
	size_t count = port->pkey_count + PKEY_BLOCK_SIZE;
	g_autofree uint16_t *table = g_new0(uint16_t, count);

	for (unsigned i = 0; i < port->pkey_count; i++)
		table[i] = key_left(work->scope, index, port->pkeys[i]);
	return keep_table(work, table, count * sizeof *table);
}

/* For an endport, and the switch port that enforces its keys. */
static bool lay_out_endport(struct work *work, uint32_t p, const uint16_t **tables, uint16_t *scratch, GError **error)
{
	const struct fabric *fabric = work->scope->fabric;
	uint32_t peer = fabric_port(fabric, p)->peer;
	uint16_t index0 = 0;

	if (!list_keys(work, p, &index0, error))
		return false;
	/* A port with no table at all is in the default partition by nature. */
	if ((fabric_port(fabric, p)->pkeys || work->keys.count > 1) && !make_room(work, p, p, error))
		return false;
	if (fabric_port(fabric, p)->pkeys)
		tables[p] = lay_out(work, p, index0, scratch);
	if (peer == NONE || !work->scope->spec->subnet.enforce_partitions || !port_on_switch(fabric, peer))
		return true;
	if (!port_can_enforce(fabric, peer)) {
		work->made->unenforced += !work->base;
		work->made->first_unenforced = MIN(work->made->first_unenforced, peer);
		return true;
	}
	if (!make_room(work, p, peer, error))
		return false;
	tables[peer] = lay_out(work, peer, 0, scratch);
	return true;
}

static bool lay_out_all(struct work *work, const uint16_t **tables, GError **error)
{
	const struct fabric *fabric = work->scope->fabric;
	g_autofree uint16_t *scratch = g_new(uint16_t, UINT16_MAX + 1);

	fabric_each_port_in(p, fabric, work->focus)
	{
		if (work->scope->spec->subnet.enforce_partitions && fabric_port(fabric, p)->fault &&
		    port_faces_silent_host(work->scope, p))
			tables[p] = fence(work, p);
		if (!port_is_endport(fabric, p) || lay_out_endport(work, p, tables, scratch, error))
			continue;
		if (!work->misfits)
			return error_set_misfit(error, fabric_port(fabric, p)->node);
		bitset_add(work->misfits, p);
	}
	return true;
}

static void report_unenforced(const struct work *work, struct findings *findings)
{
	if (work->made->unenforced && spec_has_partitions(work->scope->spec))
		findings_add(findings,
			     port_finding(work->arena, work->scope, work->made->first_unenforced, FINDING_PARTITION,
					  SEVERITY_WARNING),
			     "%zu switch port%s that face hosts, this among them, cannot enforce partitions; there, "
			     "only the adapter keeps tenants apart",
			     work->made->unenforced, text_plural(work->made->unenforced));
}

static void memberships_clear(void *data)
{
	struct memberships *memberships = data;

	vec_free(&memberships->list);
	shared_arena_unref(memberships->tables);
}

static struct memberships *memberships_new(struct arena *arena, const struct scope *scope,
					   const struct memberships *base)
{
	size_t ports = scope->fabric->ports.count;
	struct memberships *made = arena_adopt(arena, arena_array(arena, struct memberships, 1), memberships_clear);

	made->first = arena_adopt(arena, memset(g_new(uint32_t, ports + 1), 0xff, ports * sizeof(uint32_t)), g_free);
	made->endports = arena_array(arena, uint64_t, bitset_words(ports));
	made->tables = base ? shared_arena_ref(base->tables) : shared_arena_new();
	made->first_unenforced = base ? base->first_unenforced : NONE;
	if (base) {
		made->unenforced = base->unenforced;
		memcpy(made->endports, base->endports, bitset_words(ports) * sizeof *made->endports);
		vec_reserve(&made->list, base->list.count + 1);
	}
	for (uint32_t p = 0; !base && p < ports; p++)
		if (port_is_endport(scope->fabric, p) && scope->identity->use[p] != USE_ISOLATED)
			bitset_add(made->endports, p);
	return made;
}

static bool memberships_differ(const struct memberships *a, const struct memberships *b, uint32_t port)
{
	uint32_t i = a->first[port], k = b->first[port];

	for (; i != NONE && k != NONE; i = a->list.items[i].next, k = b->list.items[k].next) {
		const struct granted_key *one = &a->list.items[i], *other = &b->list.items[k];

		if (one->pkey != other->pkey || one->full != other->full || one->index0 != other->index0)
			return true;
	}
	return i != NONE || k != NONE;
}

static void focus_on_differences(const struct work *work)
{
	const struct fabric *fabric = work->scope->fabric;

	bitset_each(p, work->made->endports, fabric->ports.count)
		if (memberships_differ(work->made, work->base->memberships, p))
			ports_add_link(work->focus, fabric, p);
}

/* Of `work`, the caller gives the arena, the scope, the base, and what becomes of a port that cannot hold its keys. */
static const struct declared_keys *compute(struct work work, uint32_t manager, struct findings *findings,
					   GError **error)
{
	size_t ports = work.scope->fabric->ports.count;
	g_autofree uint16_t *wanted = work.wanted = g_new0(uint16_t, PKEY_BASE + 1);
	g_autofree uint16_t *excepted = work.excepted = g_new0(uint16_t, ports);
	struct declared_keys *declared = arena_array(work.arena, struct declared_keys, 1);

	declared->memberships = work.made =
		memberships_new(work.arena, work.scope, work.base ? work.base->memberships : NULL);
	declared->tables = work.base ? arena_copy(work.arena, work.base->tables, ports * sizeof *declared->tables)
				     : arena_array(work.arena, const uint16_t *, ports);
	bool computed = gather(&work, manager, findings, error);

	if (computed && work.base)
		focus_on_differences(&work);
	computed = computed && lay_out_all(&work, declared->tables, error);
	report_unenforced(&work, findings);
	vec_free(&work.keys);
	vec_free(&work.latest[0].keys);
	vec_free(&work.latest[1].keys);
	return computed ? declared : NULL;
}

static const uint16_t **tables_of(const struct declared_keys *declared)
{
	return declared ? declared->tables : NULL;
}

const uint16_t **partitions_compute(struct arena *arena, const struct scope *scope, uint32_t manager,
				    struct findings *findings, GError **error)
{
	return tables_of(compute((struct work){ arena, .scope = scope }, manager, findings, error));
}

const struct declared_keys *partitions_declare(struct arena *arena, const struct scope *scope, uint32_t manager,
					       const struct declared_keys *base, uint64_t *focus,
					       struct findings *findings, GError **error)
{
	return compute((struct work){ arena, scope, base, .focus = focus }, manager, findings, error);
}

const uint16_t **partitions_audit(struct arena *arena, const struct scope *scope, uint32_t manager,
				  struct findings *findings, GError **error)
{
	return tables_of(compute((struct work){ arena, scope, .overflows = findings }, manager, findings, error));
}

const uint16_t **partitions_list_keys(struct arena *arena, const struct scope *scope, uint32_t manager)
{
	g_auto(findings_t) ignored = { 0 };

	return tables_of(compute((struct work){ arena, scope, .overflows = &ignored, .ignores_index0 = true }, manager,
				 &ignored, NULL));
}

const uint64_t *partitions_find_misfits(struct arena *arena, const struct scope *scope, uint32_t manager)
{
	uint64_t *misfits = arena_array(arena, uint64_t, bitset_words(scope->fabric->ports.count));
	g_auto(findings_t) ignored = { 0 };

	compute((struct work){ arena, scope, .misfits = misfits }, manager, &ignored, NULL);
	return misfits;
}

uint16_t pkeys_find(const uint16_t *table, unsigned count, uint16_t key)
{
	uint16_t found = 0;

	for (unsigned i = 0; i < count; i++)
		if (table[i] && !((table[i] ^ key) & PKEY_BASE))
			found |= table[i];
	return found;
}
