/* The multicast groups, their members and their MLIDs. */
#include "controller/manager/sa/quality.h"
#include "controller/manager/sa/registry.h"
#include "schema/base/log.h"
#include "schema/spec/defaults.h"

enum { JOIN_RECEIVES = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_NON_MEMBER };

static int compare_mgids(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return memcmp(a, b, GID_SIZE);
}

static void group_free(void *data)
{
	struct group *group = data;

	vec_free(&group->members);
	idmap_clear(&group->member_by_guid);
	g_free(group);
}

GTree *groups_new(void)
{
	return g_tree_new_full(compare_mgids, NULL, NULL, group_free);
}

struct group *group_find(const struct registry *registry, const uint8_t *mgid)
{
	return g_tree_lookup(registry->groups, mgid);
}

bool mgid_is_ipoib(const uint8_t *mgid)
{
	return field_get(mgid, MGID_SIGNATURE) == MGID_IPV4 || field_get(mgid, MGID_SIGNATURE) == MGID_IPV6;
}

/* ff1S:601b:PKEY::1:ffXX:XXXX. Groups with the same GID prefix may share an MLID. */
static bool is_solicited_node(const uint8_t *mgid)
{
	return field_get(mgid, MGID_SIGNATURE) == MGID_IPV6 && !(field_get64(mgid, GID_PREFIX) & 0xffff) &&
	       field_get64(mgid, GID_GUID) >> 24 == 0x1ff;
}

static unsigned mlid_offset(const struct group *group)
{
	return field_get(group->record, MCM_MLID) - LID_MULTICAST_BASE;
}

unsigned group_choose_mlid(struct registry *registry, const struct view *view, const uint8_t *record)
{
	uint32_t shared = idmap_get(&registry->solicited_mlid, field_get64(record, GID_PREFIX));

	while (registry->first_free_mlid < MLID_COUNT && registry->mlid_users[registry->first_free_mlid])
		registry->first_free_mlid++;
	/* One group for each IPv6 address must not take the MLIDs that other groups need. */
	bool scarce = registry->first_free_mlid >= view->mlid_capacity / 2;

	if ((scarce || view->spec->subnet.manager.sa.consolidate_ipv6) && is_solicited_node(record) &&
	    shared < view->mlid_capacity)
		return LID_MULTICAST_BASE + shared;
	return registry->first_free_mlid < view->mlid_capacity ? LID_MULTICAST_BASE + registry->first_free_mlid : 0;
}

struct group *group_add(struct registry *registry, const struct view *view, const uint8_t *record)
{
	struct group *group = g_new0(struct group, 1);

	memcpy(group->record, record, MEMBER_RECORD_SIZE);
	g_tree_insert(registry->groups, group->record, group);
	registry->mlid_users[mlid_offset(group)]++;
	if (is_solicited_node(record))
		idmap_put(&registry->solicited_mlid, field_get64(record, GID_PREFIX), mlid_offset(group));
	registry->generation++;
	if (view)
		notice_group(registry, view, UMAD_SM_MGID_CREATED_TRAP, group);
	return group;
}

unsigned group_state(const struct group *group, uint64_t guid)
{
	uint32_t index = idmap_get(&group->member_by_guid, guid);

	return index == NONE ? 0 : group->members.items[index].state;
}

/* Moves the last member into the gap. */
static void remove_member(struct registry *registry, struct group *group, uint32_t index)
{
	struct member gone = group->members.items[index];

	group->members.items[index] = group->members.items[--group->members.count];
	idmap_put(&group->member_by_guid, group->members.items[index].guid, index);
	idmap_put(&group->member_by_guid, gone.guid, NONE);
	quota_add(&registry->memberships, gone.port_guid, -1);
}

void group_set_member(struct registry *registry, struct group *group, struct member member)
{
	unsigned before = group_state(group, member.guid);

	if (before == member.state)
		return;
	if (before)
		remove_member(registry, group, idmap_get(&group->member_by_guid, member.guid));
	if (member.state) {
		idmap_put(&group->member_by_guid, member.guid, (uint32_t)group->members.count);
		vec_push(&group->members, member);
		quota_add(&registry->memberships, member.port_guid, 1);
	}
	group->full_members += !!(member.state & JOIN_FULL) - !!(before & JOIN_FULL);
	registry->generation++;
	registry->tables_changed = true;
}

static void group_drop(struct registry *registry, const struct view *view, struct group *group)
{
	uint64_t prefix = field_get64(group->record, GID_PREFIX);
	unsigned offset = mlid_offset(group);

	registry->tables_changed |= group->members.count > 0;
	while (group->members.count)
		remove_member(registry, group, (uint32_t)group->members.count - 1);
	if (!--registry->mlid_users[offset]) {
		registry->first_free_mlid = MIN(registry->first_free_mlid, offset);
		if (idmap_get(&registry->solicited_mlid, prefix) == offset)
			idmap_put(&registry->solicited_mlid, prefix, NONE);
	}
	registry->generation++;
	notice_group(registry, view, UMAD_SM_MGID_DESTROYED_TRAP, group);
	g_tree_remove(registry->groups, group->record);
}

static bool is_unused(void *value, G_GNUC_UNUSED const void *context)
{
	const struct group *group = value;

	return !group->declared && !group->full_members;
}

void group_drop_if_unused(struct registry *registry, const struct view *view, struct group *group)
{
	if (is_unused(group, NULL))
		group_drop(registry, view, group);
}

static void drop_in_turnover(void *group, const void *context)
{
	const struct turnover *turnover = context;

	group_drop(turnover->registry, turnover->after, group);
}

static void drop_former_members(const struct turnover *turnover, struct group *group)
{
	for (size_t i = group->members.count; i-- > 0;) {
		struct member member = group->members.items[i];

		member.state = 0;
		if (!turnover_keeps_member(turnover, member.port_guid, member.guid, field_get(group->record, MCM_PKEY)))
			group_set_member(turnover->registry, group, member);
	}
}

/* A group that the spec asks for. */
struct declaration {
	uint8_t record[MEMBER_RECORD_SIZE];
	const struct spec_partition *partition;
	bool broadcast;
};

struct declarations {
	struct declaration *items;
	size_t count, capacity;
};

static void write_broadcast_mgid(uint8_t *mgid, unsigned pkey, unsigned scope)
{
	mgid[0] = GID_MULTICAST;
	field_set(mgid, MGID_FLAGS, 1);
	field_set(mgid, MGID_SCOPE, scope);
	field_set(mgid, MGID_SIGNATURE, MGID_IPV4);
	field_set(mgid, MGID_PKEY, pkey | PKEY_FULL);
	field_set(mgid, GID_GUID, UINT32_MAX);
}

static void write_settings(uint8_t *record, const struct view *view, unsigned pkey,
			   const struct spec_group_settings *settings)
{
	field_set(record, MCM_Q_KEY, settings->q_key);
	field_set(record, MCM_MTU, quality_exactly(mtu_code(settings->mtu)));
	field_set(record, MCM_TRAFFIC_CLASS, settings->traffic_class);
	field_set(record, MCM_PKEY, pkey | PKEY_FULL);
	field_set(record, MCM_RATE, quality_exactly(rate_code(settings->rate_mbps)));
	field_set(record, MCM_LIFETIME, quality_exactly(view->spec->subnet.timeout));
	field_set(record, MCM_SL, qos_service_level(view->target->qos, settings->sl, 0));
	field_set(record, MCM_FLOW_LABEL, settings->flow_label);
	field_set(record, MCM_SCOPE, field_get(record, MGID_SCOPE));
}

bool group_improvise_broadcast(const struct view *view, const uint8_t *mgid, uint8_t *record)
{
	unsigned pkey = field_get(mgid, MGID_PKEY) & PKEY_BASE;
	uint8_t broadcast[GID_SIZE] = { 0 };

	write_broadcast_mgid(broadcast, pkey, field_get(mgid, MGID_SCOPE));
	if (view->membership != MEMBERSHIP_OBSERVED || memcmp(broadcast, mgid, GID_SIZE) != 0 ||
	    spec_find_partition(view->spec, (uint16_t)pkey))
		return false;
	memcpy(record, mgid, GID_SIZE);
	write_settings(record, view, pkey, &default_group_settings);
	return true;
}

static void declare(struct declarations *list, const struct view *view, struct declaration declaration,
		    const struct spec_group_settings *settings)
{
	write_settings(declaration.record, view, declaration.partition->pkey, settings);
	vec_push(list, declaration);
}

/* Hosts put the partition's key into an IPoIB MGID, so the spec need not. */
static void list_declarations(const struct view *view, struct declarations *list)
{
	vec_each(partition, &view->spec->partitions) {
		struct declaration broadcast = { .partition = partition, .broadcast = true };

		write_broadcast_mgid(broadcast.record, partition->pkey, partition->settings.scope);
		if (partition->ipoib)
			declare(list, view, broadcast, &partition->settings);
		vec_each(group, &partition->multicast) {
			struct declaration other = { .partition = partition };

			memcpy(other.record, group->mgid, GID_SIZE);
			if (mgid_is_ipoib(other.record) && !(field_get(other.record, MGID_PKEY) & PKEY_BASE))
				field_set(other.record, MGID_PKEY, partition->pkey | PKEY_FULL);
			declare(list, view, other, &group->settings);
		}
	}
}

/* Takes everything but the MGID and MLID from another record. True if that changes what a join is compared with. */
static bool adopt_settings(struct group *group, const uint8_t *settings)
{
	uint8_t record[MEMBER_RECORD_SIZE];

	memcpy(record, settings, sizeof record);
	memcpy(record, group->record, GID_SIZE);
	field_set(record, MCM_MLID, field_get(group->record, MCM_MLID));
	field_set(record, MCM_SCOPE, field_get(record, MGID_SCOPE));
	field_set(group->record, MCM_LIFETIME, field_get(record, MCM_LIFETIME));
	bool changed = memcmp(group->record, record, sizeof record) != 0;

	memcpy(group->record, record, sizeof record);
	return changed;
}

/* IPoIB joins every group with the broadcast group's settings, so the rest must change with it. */
static void update_declared(struct registry *registry, struct group *group, const struct declaration *declaration)
{
	if (!adopt_settings(group, declaration->record))
		return;
	registry->generation++;
	registry->wants_reregister |= group->members.count > 0;
	if (!declaration->broadcast)
		return;
	tree_each(node, registry->groups) {
		struct group *other = g_tree_node_value(node);

		if (!other->declared && mgid_is_ipoib(other->record) &&
		    field_get(other->record, MCM_PKEY) == field_get(group->record, MCM_PKEY))
			adopt_settings(other, declaration->record);
	}
}

/* Frees an MLID for a declared group, at the cost of the smallest group that a host made. */
static void evict_group(struct registry *registry, const struct view *view)
{
	struct group *smallest = NULL;

	tree_each(node, registry->groups) {
		struct group *group = g_tree_node_value(node);

		if (!group->declared && registry->mlid_users[mlid_offset(group)] == 1 &&
		    mlid_offset(group) < view->mlid_capacity &&
		    (!smallest || group->members.count < smallest->members.count))
			smallest = group;
	}
	if (!smallest)
		return;
	log_warning("the switches hold only %u multicast LIDs, so a host's group gives way to a declared one",
		    view->mlid_capacity);
	group_drop(registry, view, smallest);
}

static void create_declared(struct registry *registry, const struct view *view, struct declaration *declaration)
{
	if (!group_choose_mlid(registry, view, declaration->record))
		evict_group(registry, view);
	unsigned mlid = group_choose_mlid(registry, view, declaration->record);

	field_set(declaration->record, MCM_MLID, mlid);
	if (mlid)
		group_add(registry, view, declaration->record)->declared = true;
	else
		log_warning("a multicast group of partition %s is missing: the switches hold only %u; declare fewer",
			    declaration->partition->name, view->mlid_capacity);
}

void groups_follow(const struct turnover *turnover)
{
	struct registry *registry = turnover->registry;
	struct declarations declarations = { 0 };

	list_declarations(turnover->after, &declarations);
	tree_each(node, registry->groups)
		((struct group *)g_tree_node_value(node))->declared = false;
	vec_each(declaration, &declarations) {
		struct group *group = group_find(registry, declaration->record);

		if (group) {
			group->declared = true;
			update_declared(registry, group, declaration);
		}
	}
	tree_each(node, registry->groups)
		drop_former_members(turnover, g_tree_node_value(node));
	tree_remove_if(registry->groups, is_unused, turnover, drop_in_turnover);
	vec_each(declaration, &declarations)
		if (!group_find(registry, declaration->record))
			create_declared(registry, turnover->after, declaration);
	vec_free(&declarations);
}

static int compare_mlids(const void *a, const void *b)
{
	return COMPARE(mlid_offset(*(struct group *const *)a), mlid_offset(*(struct group *const *)b));
}

/* Each port appears once, however many of its GUIDs have joined however many groups of the MLID. */
static struct multicast_membership merge_groups(struct group **groups, size_t count, struct multicast_member *members)
{
	struct multicast_membership merged = { (uint16_t)field_get(groups[0]->record, MCM_MLID), 0, members };
	struct idmap seen = { 0 };

	for (size_t i = 0; i < count; i++) {
		vec_each(member, &groups[i]->members) {
			uint32_t index = idmap_get(&seen, member->port_guid);

			if (index == NONE) {
				index = (uint32_t)merged.member_count++;
				idmap_put(&seen, member->port_guid, index);
				members[index].port_guid = member->port_guid;
			}
			members[index].receives |= (member->state & JOIN_RECEIVES) != 0;
		}
	}
	idmap_clear(&seen);
	return merged;
}

const struct multicast_demand *groups_demand(const struct registry *registry, struct arena *arena)
{
	struct multicast_demand *demand = arena_array(arena, struct multicast_demand, 1);
	struct multicast_member *members = arena_array(arena, struct multicast_member, registry->memberships.total);
	VEC(struct group *) groups = { 0 };

	tree_each(node, registry->groups)
		if (((struct group *)g_tree_node_value(node))->members.count)
			vec_push(&groups, g_tree_node_value(node));
	vec_sort(&groups, compare_mlids);
	struct multicast_membership *merged = arena_array(arena, struct multicast_membership, groups.count);

	for (size_t first = 0, end = 0; first < groups.count; first = end) {
		while (end < groups.count && mlid_offset(groups.items[end]) == mlid_offset(groups.items[first]))
			end++;
		merged[demand->group_count] = merge_groups(groups.items + first, end - first, members);
		members += merged[demand->group_count++].member_count;
	}
	vec_free(&groups);
	demand->groups = merged;
	return demand;
}
