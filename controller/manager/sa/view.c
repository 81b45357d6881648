#include "controller/manager/sa/view.h"

#include "controller/manager/sa/quality.h"
#include "policies/cabling/select.h"
#include "policies/ports.h"
#include "schema/base/bitset.h"
#include "schema/base/log.h"
#include "schema/base/shared_arena.h"
#include "schema/fabric/changes.h"

uint16_t keyset_find(struct keyset set, unsigned pkey)
{
	unsigned low = 0, high = set.count;

	while (low < high) {
		unsigned middle = (low + high) / 2;

		if ((set.keys[middle] & PKEY_BASE) < (pkey & PKEY_BASE))
			low = middle + 1;
		else
			high = middle;
	}
	return low < set.count && !((set.keys[low] ^ pkey) & PKEY_BASE) ? set.keys[low] : 0;
}

uint16_t keyset_next_shared(struct keyset a, struct keyset b, unsigned *position)
{
	while (*position < a.count) {
		uint16_t own = a.keys[(*position)++];
		uint16_t other = keyset_find(b, own);

		if (other && (own | other) & PKEY_FULL)
			return own;
	}
	return 0;
}

bool keysets_meet(struct keyset a, struct keyset b)
{
	unsigned position = 0;

	return keyset_next_shared(a, b, &position);
}

static bool in_service(const struct view *view, uint32_t port)
{
	return port != NONE && view->lids->base[port] && view->target->identity->use[port] < USE_ISOLATED;
}

uint32_t view_port_of_lid(const struct view *view, unsigned lid)
{
	uint32_t port = lid && lid <= view->lids->top ? view->lids->owner[lid] : NONE;

	return in_service(view, port) ? port : NONE;
}

uint32_t view_port_of_guid(const struct view *view, uint64_t guid)
{
	uint32_t port = fabric_find_port(view->fabric, guid);

	return in_service(view, port) ? port : NONE;
}

uint32_t view_path_end_of_lid(const struct view *view, unsigned lid)
{
	uint32_t port = view_port_of_lid(view, lid);

	return port == NONE && lid ? idmap_get(&view->path_end_by_lid, lid) : port;
}

uint32_t view_path_end_of_guid(const struct view *view, uint64_t guid)
{
	uint32_t port = view_port_of_guid(view, guid);

	return port == NONE && guid ? idmap_get(&view->path_end_by_guid, guid) : port;
}

/* Some clients leave the prefix out. */
bool view_prefix_is_local(const struct view *view, const uint8_t *gid)
{
	uint64_t prefix = field_get64(gid, GID_PREFIX);

	return prefix == view->spec->subnet.prefix || prefix == GID_LINK_LOCAL_PREFIX || !prefix;
}

bool view_sees(const struct view *view, uint32_t observer, uint32_t port)
{
	return port != NONE && (observer == port || keysets_meet(view->ports[observer].keys, view->ports[port].keys));
}

/* By partition, and full before limited. */
static int compare_keys(const void *left, const void *right)
{
	uint16_t a = *(const uint16_t *)left, b = *(const uint16_t *)right;

	return (a ^ b) & PKEY_BASE ? COMPARE(a & PKEY_BASE, b & PKEY_BASE) : COMPARE(b, a);
}

/* A host can claim any key, but it cannot use one that its switch port stops. */
static bool passes_switch(const struct fabric *fabric, uint32_t port, uint16_t key)
{
	uint32_t peer = fabric_port(fabric, port)->peer;
	const struct port *facing = peer == NONE ? NULL : fabric_port(fabric, peer);

	if (!facing || !facing->pkeys || !field_get(facing->info, PI_ENFORCE_INBOUND))
		return true;
	for (unsigned i = 0; i < facing->pkey_count; i++)
		if (!((facing->pkeys[i] ^ key) & PKEY_BASE))
			return true;
	return false;
}

/* Reorders `keys`. */
static struct keyset keyset_new(const struct view *view, uint16_t *keys, unsigned used)
{
	unsigned count = 0;

	qsort(keys, used, sizeof *keys, compare_keys);
	for (unsigned i = 0; i < used; i++)
		if (!count || (keys[count - 1] ^ keys[i]) & PKEY_BASE)
			keys[count++] = keys[i];
	return (struct keyset){ shared_arena_intern(view->keysets, keys, count * sizeof *keys), count };
}

static struct keyset gather_keys(const struct view *view, uint32_t port)
{
	const struct port *observed = fabric_port(view->fabric, port);
	bool declared = view->target->pkeys[port] &&
			(view->membership == MEMBERSHIP_DECLARED || field_get(observed->info, PI_STATE) == PORT_INIT);
	const uint16_t *table = declared ? view->target->pkeys[port] : observed->pkeys;
	g_autofree uint16_t *keys = g_new(uint16_t, observed->pkey_count + 1);
	unsigned used = 0;

	for (unsigned i = 0; table && i < observed->pkey_count; i++)
		if (table[i] & PKEY_BASE && (declared || passes_switch(view->fabric, port, table[i])))
			keys[used++] = table[i];
	return keyset_new(view, keys, used);
}

/* A table that was being written may have arrived, so only what is in both is certain. */
static struct keyset last_known_keys(struct view *view, const struct roster_entry *entry)
{
	g_autofree uint16_t *keys = g_new(uint16_t, entry->held.count + 1);
	unsigned used = 0;

	for (unsigned i = 0; i < entry->held.count; i++) {
		bool stays = !entry->sent.count;

		for (unsigned k = 0; k < entry->sent.count; k++)
			stays |= (entry->sent.keys[k] | PKEY_FULL) == (entry->held.keys[i] | PKEY_FULL) &&
				 entry->sent.keys[k] >= entry->held.keys[i];
		if (stays && entry->held.keys[i] & PKEY_BASE)
			keys[used++] = entry->held.keys[i];
	}
	return keyset_new(view, keys, used);
}

/* Their links cannot be seen, and are taken to be as weak as the weakest that can. */
static void add_hidden_path_ends(struct view *view)
{
	const struct roster *roster = view->target->roster;
	struct idmap entries = { 0 };
	uint32_t next = (uint32_t)view->fabric->ports.count;

	vec_each(entry, &roster->entries)
		if (entry->port_guid && entry->keys_source == KEYS_OF_HOST)
			idmap_put(&entries, entry->port_guid, (uint32_t)(entry - roster->entries.items));
	vec_each(endport, &view->target->hidden) {
		uint32_t port = next++, entry = idmap_get(&entries, endport->lids.port_guid);

		if (entry == NONE)
			continue;
		view->ports[port] = (struct view_port){ last_known_keys(view, &roster->entries.items[entry]),
							view->least_mbps, RATE_CODES_BASIC, (uint8_t)view->least_mtu };
		idmap_put(&view->path_end_by_guid, endport->lids.port_guid, port);
		for (unsigned lid = endport->lids.lid; lid <= hidden_last_lid(endport); lid++)
			idmap_put(&view->path_end_by_lid, lid, port);
	}
	idmap_clear(&entries);
}

/* Lowers an MTU code, unless the other is not a valid one. */
static unsigned lesser_mtu(unsigned mtu, unsigned other)
{
	return mtu_bytes(other) ? MIN(mtu, other) : mtu;
}

static void measure_link(struct view *view, uint32_t port)
{

	const struct port *observed = fabric_port(view->fabric, port);
	uint32_t mbps = link_rate_mbps(port_rate(view->fabric, port));
	unsigned mtu = lesser_mtu(mtu_code(4096), port_get(view->fabric, port, PI_MTU_CAP));

	view->ports[port].mbps = mbps ? mbps : UINT32_MAX;
	if (observed->peer != NONE) {
		mtu = lesser_mtu(mtu, port_get(view->fabric, observed->peer, PI_MTU_CAP));
		mtu = lesser_mtu(mtu, port_wanted_mtu(view->target, view->fabric, port));
		if (view->target->identity->use[port] <= USE_DRAINED)
			view->least_mtu = MIN(view->least_mtu, mtu);
	}
	view->ports[port].mtu = (uint8_t)mtu;
}

static void add_endport(struct view *view, uint32_t port)
{
	const struct node *node = port_node(view->fabric, port);
	const uint16_t *const *tables = view->target->pkeys;
	uint32_t last = view->endports.count ? *vec_last(&view->endports) : NONE;
	/* The target gives neighbours with the same keys one table. */
	bool is_alike =
		last != NONE && view->membership == MEMBERSHIP_DECLARED && tables[port] && tables[port] == tables[last];

	view->ports[port].keys = is_alike ? view->ports[last].keys : gather_keys(view, port);
	vec_push(&view->endports, port);
	view->ports[port].rate_codes = quality_rate_codes(view->fabric, port);
	if (node->type == NODE_SWITCH) {
		unsigned capacity = field_get(node->switch_info, SI_MULTICAST_CAP);

		if (capacity)
			view->mlid_capacity = MIN(view->mlid_capacity, capacity);
		return;
	}
	view->least_mbps = MIN(view->least_mbps, view->ports[port].mbps);
	if (node->type == NODE_ROUTER && view->router == NONE)
		view->router = port;
}

static uint64_t *resolve(struct view *view, const struct selectors *selectors)
{
	if (!selectors->count)
		return NULL;
	struct scope scope = view_scope(view);
	uint64_t *ports = arena_array(view->arena, uint64_t,
				      bitset_words(view->fabric->ports.count + view->target->hidden.count));
	g_autoptr(GError) error = NULL;

	if (!select_ports(&scope, selectors, ports, NULL, &error))
		log_warning("a QoS rule misses some of its ports: %s", error->message);
	return ports;
}

static void compile_policy(struct view *view)
{
	const struct spec *spec = view->spec;

	view->partition_sl = arena_array(view->arena, uint8_t, PKEY_BASE + 1);
	vec_each(partition, &spec->partitions)
		view->partition_sl[partition->pkey] = partition->settings.sl;
	view->rules = arena_array(view->arena, struct view_rule, spec->qos.rules.count);
	for (size_t i = 0; i < spec->qos.rules.count; i++)
		view->rules[i] = (struct view_rule){ resolve(view, &spec->qos.rules.items[i].source),
						     resolve(view, &spec->qos.rules.items[i].destination) };
}

/* A port is known to be gone only if the place where it was cabled can be seen, and is not silent. */
static void hide_if_unknown(struct view *view, struct hidden_port port)
{
	uint32_t index = fabric_find_node(view->fabric, port.place.node_guid);
	const struct node *node = index == NONE ? NULL : fabric_node(view->fabric, index);

	if (fabric_find_port(view->fabric, port.guid) != NONE)
		return;
	if (node && (port.place.port_number > node->port_count ||
		     fabric_port(view->fabric, node->first_port + port.place.port_number)->fault != FAULT_SILENT))
		return;
	idmap_put(&view->hidden_by_guid, port.guid, (uint32_t)view->hidden.count);
	vec_push(&view->hidden, port);
}

static void find_hidden(struct view *view, const struct view *previous)
{
	vec_each(port, &previous->hidden)
		hide_if_unknown(view, *port);
	vec_each(port, &previous->endports) {
		uint32_t peer = fabric_port(previous->fabric, *port)->peer;

		if (peer != NONE)
			hide_if_unknown(view, (struct hidden_port){ view_guid(previous, *port),
								    { port_node(previous->fabric, peer)->guid,
								      fabric_port(previous->fabric, peer)->number } });
	}
}

static void survey_ports(struct view *view, const struct view *previous)
{
	const struct fabric *fabric = view->fabric;
	bool any_silent = false;

	view->keysets = shared_arena_new();
	view->ports = arena_array(view->arena, struct view_port, fabric->ports.count + view->target->hidden.count);
	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		fabric_prefetch_peer(fabric, port);
		measure_link(view, port);
		any_silent |= fabric_port(fabric, port)->fault == FAULT_SILENT;
	}
	for (unsigned lid = 1; lid <= view->lids->top; lid++) {
		uint32_t port = view_port_of_lid(view, lid);

		if (port != NONE && view->lids->base[port] == lid)
			add_endport(view, port);
	}
	if (view->target->hidden.count)
		add_hidden_path_ends(view);
	if (previous && any_silent)
		find_hidden(view, previous);
}

/* Targets share their names only after a shortcut, which leaves all but the P_Keys as they were. */
static bool differs_in_keys_only(const struct view *view, const struct view *previous)
{
	return view->target->identity == previous->target->identity && view->membership == MEMBERSHIP_DECLARED &&
	       previous->membership == MEMBERSHIP_DECLARED && !view->target->hidden.count && !previous->hidden.count &&
	       !fabric_settings_differ(previous->fabric, view->fabric);
}

static void follow_keys(struct view *view, const struct view *previous)
{
	const uint16_t *const *tables = view->target->pkeys;

	view->keysets = shared_arena_ref(previous->keysets);
	view->ports = arena_copy(view->arena, previous->ports, view->fabric->ports.count * sizeof *view->ports);
	view->router = previous->router;
	view->mlid_capacity = previous->mlid_capacity;
	view->least_mtu = previous->least_mtu;
	view->least_mbps = previous->least_mbps;
	vec_each(port, &previous->endports) {
		vec_push(&view->endports, *port);
		if (!tables[*port] || tables[*port] != previous->target->pkeys[*port])
			view->ports[*port].keys = gather_keys(view, *port);
	}
}

struct view *sa_view_new(struct fabric *fabric, struct target *target, uint64_t sa_key,
			 enum membership_source membership, const struct view *previous)
{
	struct view *view = g_atomic_rc_box_new(struct view);

	*view = (struct view){ .arena = arena_new(),
			       .fabric = fabric,
			       .target = target_ref(target),
			       .spec = target->spec,
			       .lids = target->lids,
			       .routes = target->routing->routes,
			       .sa_key = sa_key,
			       .membership = membership,
			       .router = NONE,
			       .mlid_capacity = LID_PERMISSIVE - LID_MULTICAST_BASE,
			       .least_mtu = mtu_code(4096),
			       .least_mbps = UINT32_MAX };
	if (previous && differs_in_keys_only(view, previous))
		follow_keys(view, previous);
	else
		survey_ports(view, previous);
	compile_policy(view);
	return view;
}

bool view_honours_key(const struct view *view, uint32_t port)
{
	if (view->sa_key != KEYRING_DEFAULT.sa_key || port == view->fabric->local_port)
		return true;
	vec_each(manager, &view->fabric->managers)
		if (manager->trusted && manager->port_guid == view_guid(view, port))
			return true;
	return false;
}

struct view *sa_view_ref(struct view *view)
{
	return view ? g_atomic_rc_box_acquire(view) : NULL;
}

static void view_clear(void *data)
{
	struct view *view = data;

	vec_free(&view->endports);
	vec_free(&view->hidden);
	idmap_clear(&view->hidden_by_guid);
	idmap_clear(&view->path_end_by_lid);
	idmap_clear(&view->path_end_by_guid);
	target_unref(view->target);
	fabric_unref(view->fabric);
	shared_arena_unref(view->keysets);
	arena_free(view->arena);
}

void sa_view_unref(struct view *view)
{
	if (view)
		g_atomic_rc_box_release_full(view, view_clear);
}
