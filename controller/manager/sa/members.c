/* MCMemberRecord: joining, leaving and listing multicast groups. */
#include <arpa/inet.h>

#include "controller/manager/sa/quality.h"
#include "controller/manager/sa/registry.h"
#include "schema/base/log.h"

#define HAS(name) ((uint64_t)UMAD_SA_MCM_COMP_MASK_##name)
#define NEEDED_TO_JOIN (HAS(PORT_GID) | HAS(JOIN_STATE))
#define NEEDED_TO_CREATE (HAS(QKEY) | HAS(PKEY) | HAS(SL) | HAS(FLOW_LABEL) | HAS(TCLASS))

static const struct {
	uint64_t components;
	unsigned field;
} qualities[QUALITY_COUNT] = {
	[QUALITY_MTU] = { HAS(MTU_SEL) | HAS(MTU), MCM_MTU },
	[QUALITY_RATE] = { HAS(RATE_SEL) | HAS(RATE), MCM_RATE },
	[QUALITY_LIFETIME] = { HAS(LIFE_TIME_SEL) | HAS(LIFE_TIME), MCM_LIFETIME },
};

enum refusal { NOT_IN_PARTITION, NO_SUCH_GROUP, OTHER_SETTINGS, LINK_TOO_WEAK, NO_MLID, TOO_MANY_GROUPS };

static const struct {
	unsigned status;
	const char *text;
} refusals[] = {
	[NOT_IN_PARTITION] = { UMAD_SA_STATUS_REQ_INVALID, "the port is not in the group's partition" },
	[NO_SUCH_GROUP] = { UMAD_SA_STATUS_INSUF_COMPS,
			    "there is no such group; for IPoIB, give the partition `ipoib: true`" },
	[OTHER_SETTINGS] = { UMAD_SA_STATUS_REQ_INVALID, "it asks for other settings than the group has" },
	[LINK_TOO_WEAK] = { UMAD_SA_STATUS_REQ_INVALID,
			    "its link is below the group's MTU or rate; repair the link, or lower `mtu` or `rate`" },
	[NO_MLID] = { UMAD_SA_STATUS_NO_RESOURCES, "the switches hold no more multicast LIDs; see `saquery -g`, and "
						   "lower subnet.manager.sa.max_groups" },
	[TOO_MANY_GROUPS] = { UMAD_SA_STATUS_NO_RESOURCES, "it has reached subnet.manager.sa.max_groups" },
};

enum { COMPLAINT_PERIOD_MS = 10 * 60 * 1000, MAX_COMPLAINTS = 20 };

/* A refused join shows on the host only as a missing carrier, so the log says why. Hosts retry for ever. */
static unsigned refuse(const struct request *request, enum refusal refusal)
{
	struct registry *registry = request->registry;
	struct scope scope = view_scope(request->view);
	char mgid[INET6_ADDRSTRLEN];

	if (request->now - registry->complaints_since >= COMPLAINT_PERIOD_MS) {
		idmap_clear(&registry->complaints);
		registry->complaint_count = 0;
		registry->complaints_since = request->now;
	}
	uint64_t guid = view_guid(request->view, request->requester);
	uint32_t unlogged = idmap_get(&registry->complaints, guid);

	if (unlogged >> refusal & 1 && registry->complaint_count < MAX_COMPLAINTS) {
		g_autoptr(arena_t) arena = arena_new();

		idmap_put(&registry->complaints, guid, unlogged & ~(1U << refusal));
		registry->complaint_count++;
		log_warning("%s cannot join %s: %s", port_name(arena, &scope, request->requester),
			    gid_is_zero(request->record) ? "a new group"
							 : inet_ntop(AF_INET6, request->record, mgid, sizeof mgid),
			    refusals[refusal].text);
	}
	return refusals[refusal].status;
}

static unsigned wanted(const struct request *request, enum quality quality)
{
	return request_quality(request, qualities[quality].components, qualities[quality].field);
}

static uint64_t named_guid(const struct request *request)
{
	return field_get64(request->record + MCM_PORT_GID_AT, GID_GUID);
}

static const struct view_port *requester_port(const struct request *request)
{
	return &request->view->ports[request->requester];
}

/* Whether the requester is in the group's partition, and the group is as the request describes it. */
static bool group_fits(const struct request *request, const uint8_t *group)
{
	unsigned pkey = field_get(group, MCM_PKEY);

	if (!keyset_find(requester_port(request)->keys, pkey) ||
	    (request_has(request, HAS(PKEY)) && (pkey ^ field_get(request->record, MCM_PKEY)) & PKEY_BASE))
		return false;
	for (enum quality quality = 0; quality < QUALITY_COUNT; quality++)
		if (!quality_satisfies(quality, wanted(request, quality),
				       quality_code(field_get(group, qualities[quality].field))))
			return false;
	return request_matches(request, group);
}

static bool link_carries(const struct view_port *port, const uint8_t *group)
{
	return quality_code(field_get(group, MCM_MTU)) <= port->mtu &&
	       rate_mbps(quality_code(field_get(group, MCM_RATE))) <= port->mbps;
}

static void add_membership(struct request *request, const struct group *group, const uint8_t *gid, unsigned state)
{
	uint8_t record[MEMBER_RECORD_SIZE];

	memcpy(record, group->record, sizeof record);
	memcpy(record + MCM_PORT_GID_AT, gid, GID_SIZE);
	field_set(record, MCM_JOIN_STATE, state);
	request_add(request, record);
}

/* An IPoIB MGID names its partition: no other may take it. Link-local assigned MGIDs are the SA's to give. */
static bool may_create(const uint8_t *record)
{
	if (record[0] != GID_MULTICAST)
		return false;
	if (mgid_is_ipoib(record))
		return !((field_get(record, MGID_PKEY) ^ field_get(record, MCM_PKEY)) & PKEY_BASE);
	return field_get(record, MGID_FLAGS) <= 1 &&
	       (field_get(record, MGID_SIGNATURE) != MGID_ASSIGNED ||
		field_get(record, MGID_SCOPE) != UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
}

/* ff1S:a01b, the subnet prefix, and a number that starts at the MLID. */
static void assign_mgid(const struct request *request, uint8_t *record)
{
	uint32_t number = field_get(record, MCM_MLID);

	record[0] = GID_MULTICAST;
	field_set(record, MGID_FLAGS, 1);
	field_set(record, MGID_SCOPE,
		  request_has(request, HAS(SCOPE)) ? field_get(request->record, MCM_SCOPE)
						   : UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
	field_set(record, MGID_SIGNATURE, MGID_ASSIGNED);
	field_set(record, FIELD(32, 64), request->view->spec->subnet.prefix);
	do
		field_set(record, FIELD(96, 32), number++);
	while (group_find(request->registry, record));
}

/* Prefers what every host could join with, and otherwise what the creator can. */
static bool choose_qualities(const struct request *request, uint8_t *record)
{
	const struct view *view = request->view;
	const struct view_port *port = requester_port(request);
	unsigned common[] = { view->least_mtu, quality_rate_within(view->least_mbps, RATE_CODES_BASIC),
			      view->spec->subnet.timeout };
	unsigned own[] = { port->mtu, quality_rate_within(port->mbps, port->rate_codes), quality_code(UINT8_MAX) };

	for (enum quality quality = 0; quality < QUALITY_COUNT; quality++) {
		unsigned query = wanted(request, quality), code = common[quality];

		if (!quality_is_valid(quality, query))
			return false;
		if (!quality_narrow(quality, query, &code)) {
			code = own[quality];
			if (!quality_narrow(quality, query, &code))
				return false;
		}
		field_set(record, qualities[quality].field, quality_exactly(code));
	}
	return true;
}

static unsigned check_group(const struct request *request, const uint8_t *group)
{
	if (!keyset_find(requester_port(request)->keys, field_get(group, MCM_PKEY)))
		return refuse(request, NOT_IN_PARTITION);
	if (!group_fits(request, group))
		return refuse(request, OTHER_SETTINGS);
	return link_carries(requester_port(request), group) ? UMAD_SA_STATUS_SUCCESS : refuse(request, LINK_TOO_WEAK);
}

static unsigned assign_mlid(const struct request *request, uint8_t *record)
{
	unsigned mlid = group_choose_mlid(request->registry, request->view, record);

	field_set(record, MCM_MLID, mlid);
	return mlid ? UMAD_SA_STATUS_SUCCESS : refuse(request, NO_MLID);
}

static unsigned design_group(struct request *request, bool named, uint8_t *record)
{
	static const unsigned copied[] = { MCM_Q_KEY, MCM_TRAFFIC_CLASS, MCM_SL, MCM_FLOW_LABEL };
	unsigned pkey = field_get(request->record, MCM_PKEY), status;

	if (!(field_get(request->record, MCM_JOIN_STATE) & JOIN_FULL))
		return UMAD_SA_STATUS_REQ_INVALID;
	if (group_improvise_broadcast(request->view, request->record, record)) {
		status = check_group(request, record);
		return status ? status : assign_mlid(request, record);
	}
	if (!request_has(request, NEEDED_TO_CREATE))
		return named ? refuse(request, NO_SUCH_GROUP) : UMAD_SA_STATUS_INSUF_COMPS;
	if (!keyset_find(requester_port(request)->keys, pkey))
		return refuse(request, NOT_IN_PARTITION);
	for (size_t i = 0; i < G_N_ELEMENTS(copied); i++)
		field_set(record, copied[i], field_get(request->record, copied[i]));
	if (request_has(request, HAS(HOP_LIMIT)))
		field_set(record, MCM_HOP_LIMIT, field_get(request->record, MCM_HOP_LIMIT));
	field_set(record, MCM_PKEY, pkey | PKEY_FULL);
	if (named)
		memcpy(record, request->record, GID_SIZE);
	if (named && !may_create(record))
		return UMAD_SA_STATUS_REQ_INVALID;
	if (!choose_qualities(request, record) || !link_carries(requester_port(request), record))
		return refuse(request, LINK_TOO_WEAK);
	status = assign_mlid(request, record);
	if (status)
		return status;
	if (!named)
		assign_mgid(request, record);
	field_set(record, MCM_SCOPE, field_get(record, MGID_SCOPE));
	return UMAD_SA_STATUS_SUCCESS;
}

static unsigned check_change(const struct request *request)
{
	if (!request_has(request, NEEDED_TO_JOIN))
		return UMAD_SA_STATUS_INSUF_COMPS;
	if (!request_owns(request, request->record + MCM_PORT_GID_AT) || !field_get(request->record, MCM_JOIN_STATE))
		return UMAD_SA_STATUS_REQ_INVALID;
	return UMAD_SA_STATUS_SUCCESS;
}

static void set_state(struct request *request, struct group *group, unsigned state)
{
	group_set_member(
		request->registry, group,
		(struct member){ named_guid(request), view_guid(request->view, request->requester), (uint8_t)state });
}

static unsigned join(struct request *request)
{
	struct registry *registry = request->registry;
	bool named = !gid_is_zero(request->record);
	struct group *group = named ? group_find(registry, request->record) : NULL;
	unsigned state = group ? group_state(group, named_guid(request)) : 0;
	unsigned status = check_change(request);
	uint8_t record[MEMBER_RECORD_SIZE] = { 0 };

	if (status)
		return status;
	status = group ? check_group(request, group->record) : design_group(request, named, record);
	if (status)
		return status;
	/* A port that has used up its share can still get carrier. */
	if (!state && !(group && group->declared) &&
	    !quota_allows(&registry->memberships, view_guid(request->view, request->requester),
			  request->view->spec->subnet.manager.sa.max_groups))
		return refuse(request, TOO_MANY_GROUPS);
	if (!group)
		group = group_add(registry, request->view, record);
	state |= field_get(request->record, MCM_JOIN_STATE);
	set_state(request, group, state);
	add_membership(request, group, request->record + MCM_PORT_GID_AT, state);
	return UMAD_SA_STATUS_SUCCESS;
}

static unsigned leave(struct request *request)
{
	struct group *group = group_find(request->registry, request->record);
	unsigned state = group ? group_state(group, named_guid(request)) : 0;
	unsigned leaving = field_get(request->record, MCM_JOIN_STATE);
	unsigned status = check_change(request);

	if (status)
		return status;
	if (!group || (state & leaving) != leaving)
		return UMAD_SA_STATUS_REQ_INVALID;
	set_state(request, group, state & ~leaving);
	add_membership(request, group, request->record + MCM_PORT_GID_AT, state & ~leaving);
	group_drop_if_unused(request->registry, request->view, group);
	return UMAD_SA_STATUS_SUCCESS;
}

static void list_member(struct request *request, const struct group *group, const struct member *member)
{
	const struct view *view = request->view;
	uint32_t port = view_port_of_guid(view, member->port_guid);
	unsigned state = request_has(request, HAS(JOIN_STATE)) ? field_get(request->record, MCM_JOIN_STATE) : 0;
	uint8_t gid[GID_SIZE];

	if (port != request->requester && !(request->trusted && view_sees(view, request->requester, port)))
		return;
	gid_set(gid, view->spec->subnet.prefix, member->guid);
	if ((member->state & state) == state)
		add_membership(request, group, gid, member->state);
}

/* With the SA key, a requester gets the members; without it, the groups, and its own memberships if it asks. */
static void list_group(struct request *request, const struct group *group)
{
	if (!group_fits(request, group->record))
		return;
	if (request_has(request, HAS(PORT_GID))) {
		uint32_t index = idmap_get(&group->member_by_guid, named_guid(request));

		if (index != NONE)
			list_member(request, group, &group->members.items[index]);
	} else if (request->trusted) {
		for (size_t i = 0; i < group->members.count && request_spend(request, 1); i++)
			list_member(request, group, &group->members.items[i]);
	} else {
		request_add(request, group->record);
	}
}

static unsigned list(struct request *request)
{
	if (request_has(request, HAS(MGID))) {
		const struct group *group = group_find(request->registry, request->record);

		if (group)
			list_group(request, group);
		return UMAD_SA_STATUS_SUCCESS;
	}
	tree_each(node, request->registry->groups) {
		if (!request_spend(request, 1))
			break;
		list_group(request, g_tree_node_value(node));
	}
	return UMAD_SA_STATUS_SUCCESS;
}

const struct record_type member_record_type = {
	.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
	.size = MEMBER_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1),
	.unmatched = ~(HAS(QKEY) | HAS(MLID) | HAS(TCLASS) | HAS(SL) | HAS(FLOW_LABEL) | HAS(HOP_LIMIT) | HAS(SCOPE)),
	.registered = true,
	.list = list,
	.set = join,
	.remove = leave,
};
