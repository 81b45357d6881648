/*
 * The stored form of the registry: a header, and then entries that each hold a kind, a port GUID and a body whose
 * size the kind fixes. A group's members follow it. The caller compresses it, which also shows damage.
 */
#include "controller/manager/sa/registry.h"

static const char magic[] = "fabctl sa";

enum { FORMAT_VERSION = 1, HEADER_SIZE = sizeof magic + 1, ENTRY_HEADER_SIZE = 9 };
enum entry_kind { ENTRY_GROUP, ENTRY_MEMBER, ENTRY_SERVICE, ENTRY_ALIAS, ENTRY_SUBSCRIPTION, ENTRY_KINDS };

enum stored_field {
	ENTRY_KIND = FIELD(0, 8),
	ENTRY_PORT_GUID = FIELD(8, 64),
	/* A member has a GUID and its JoinState; an alias has a GUID and its index. */
	PAIR_GUID = FIELD(0, 64),
	PAIR_BYTE = FIELD(64, 8),
	/* A subscription has its InformInfo, the GID of its address, and then these. */
	REPLY_SL = FIELD(0, 4),
	REPLY_TRUSTED = FIELD(4, 1),
	REPLY_HAS_GRH = FIELD(5, 1),
	REPLY_PATH_BITS = FIELD(8, 8),
	REPLY_PKEY_INDEX = FIELD(16, 16),
	REPLY_GID_INDEX = FIELD(32, 8),
	REPLY_HOP_LIMIT = FIELD(40, 8),
	REPLY_TRAFFIC_CLASS = FIELD(48, 8),
	REPLY_RESPONSE_TIME = FIELD(56, 8),
	REPLY_FLOW_LABEL = FIELD(64, 32),
};

enum { PAIR_SIZE = 9, REPLY_AT = INFORM_INFO_SIZE + GID_SIZE, SUBSCRIPTION_SIZE = REPLY_AT + 12 };

static const unsigned body_sizes[ENTRY_KINDS] = { MEMBER_RECORD_SIZE, PAIR_SIZE, SERVICE_RECORD_SIZE, PAIR_SIZE,
						  SUBSCRIPTION_SIZE };

/* Returns the zeroed body, which is valid until the next entry is added. */
static uint8_t *add_entry(GByteArray *bytes, enum entry_kind kind, uint64_t port_guid)
{
	unsigned at = bytes->len, size = ENTRY_HEADER_SIZE + body_sizes[kind];
	uint8_t *entry = memset(g_byte_array_set_size(bytes, at + size)->data + at, 0, size);

	field_set(entry, ENTRY_KIND, kind);
	field_set(entry, ENTRY_PORT_GUID, port_guid);
	return entry + ENTRY_HEADER_SIZE;
}

static void add_pair(GByteArray *bytes, enum entry_kind kind, uint64_t port_guid, uint64_t guid, unsigned byte)
{
	uint8_t *body = add_entry(bytes, kind, port_guid);

	field_set(body, PAIR_GUID, guid);
	field_set(body, PAIR_BYTE, byte);
}

static void encode_subscription(GByteArray *bytes, const struct subscription *subscription)
{
	const struct mad_address *address = &subscription->address;
	uint8_t *body = add_entry(bytes, ENTRY_SUBSCRIPTION, subscription->port_guid), *reply = body + REPLY_AT;

	memcpy(body, subscription->inform, INFORM_INFO_SIZE);
	memcpy(body + INFORM_INFO_SIZE, address->gid, GID_SIZE);
	field_set(reply, REPLY_SL, address->sl);
	field_set(reply, REPLY_TRUSTED, subscription->trusted);
	field_set(reply, REPLY_HAS_GRH, address->has_grh);
	field_set(reply, REPLY_PATH_BITS, address->path_bits);
	field_set(reply, REPLY_PKEY_INDEX, address->pkey_index);
	field_set(reply, REPLY_GID_INDEX, address->gid_index);
	field_set(reply, REPLY_HOP_LIMIT, address->hop_limit);
	field_set(reply, REPLY_TRAFFIC_CLASS, address->traffic_class);
	field_set(reply, REPLY_RESPONSE_TIME, subscription->response_time);
	field_set(reply, REPLY_FLOW_LABEL, address->flow_label);
}

static void decode_subscription(struct registry *registry, uint64_t port_guid, const uint8_t *body)
{
	const uint8_t *reply = body + REPLY_AT;
	struct subscription subscription = {
		.port_guid = port_guid,
		.trusted = field_get(reply, REPLY_TRUSTED),
		.response_time = (uint8_t)field_get(reply, REPLY_RESPONSE_TIME),
		.address = { .qpn = field_get(body, INFORM_QPN),
			     .sl = (uint8_t)field_get(reply, REPLY_SL),
			     .path_bits = (uint8_t)field_get(reply, REPLY_PATH_BITS),
			     .pkey_index = (uint16_t)field_get(reply, REPLY_PKEY_INDEX),
			     .has_grh = field_get(reply, REPLY_HAS_GRH),
			     .gid_index = (uint8_t)field_get(reply, REPLY_GID_INDEX),
			     .hop_limit = (uint8_t)field_get(reply, REPLY_HOP_LIMIT),
			     .traffic_class = (uint8_t)field_get(reply, REPLY_TRAFFIC_CLASS),
			     .flow_label = field_get(reply, REPLY_FLOW_LABEL) },
	};

	memcpy(subscription.inform, body, INFORM_INFO_SIZE);
	memcpy(subscription.address.gid, body + INFORM_INFO_SIZE, GID_SIZE);
	subscription_put(registry, &subscription);
}

GByteArray *registry_encode(const struct registry *registry, uint64_t now)
{
	GByteArray *bytes = g_byte_array_new();

	g_byte_array_append(bytes, (const uint8_t *)magic, sizeof magic);
	g_byte_array_append(bytes, &(uint8_t){ FORMAT_VERSION }, 1);
	tree_each(node, registry->groups) {
		const struct group *group = g_tree_node_value(node);

		memcpy(add_entry(bytes, ENTRY_GROUP, 0), group->record, MEMBER_RECORD_SIZE);
		vec_each(member, &group->members)
			add_pair(bytes, ENTRY_MEMBER, member->port_guid, member->guid, member->state);
	}
	tree_each(node, registry->services) {
		const struct service *service = g_tree_node_value(node);

		service_describe(service, now, add_entry(bytes, ENTRY_SERVICE, service->port_guid));
	}
	for (unsigned i = 0; i < registry->alias_tables->len; i++) {
		const struct alias_table *table = registry->alias_tables->pdata[i];

		for (unsigned index = 1; index < MAX_PORT_GUIDS; index++)
			if (table->guids[index])
				add_pair(bytes, ENTRY_ALIAS, table->port_guid, table->guids[index], index);
	}
	tree_each(node, registry->subscriptions)
		encode_subscription(bytes, g_tree_node_value(node));
	return bytes;
}

/* `group` is the latest one read. */
static bool decode_entry(struct registry *registry, const uint8_t *entry, uint64_t now, struct group **group)
{
	const uint8_t *body = entry + ENTRY_HEADER_SIZE;
	uint64_t port_guid = field_get64(entry, ENTRY_PORT_GUID), guid = field_get64(body, PAIR_GUID);
	uint8_t byte = (uint8_t)field_get(body, PAIR_BYTE);

	switch (field_get(entry, ENTRY_KIND)) {
	case ENTRY_GROUP:
		if (field_get(body, MCM_MLID) - LID_MULTICAST_BASE >= MLID_COUNT || group_find(registry, body))
			return false;
		*group = group_add(registry, NULL, body);
		return true;
	case ENTRY_MEMBER:
		if (*group)
			group_set_member(registry, *group, (struct member){ guid, port_guid, byte });
		return *group;
	case ENTRY_SERVICE:
		service_put(registry, body, port_guid, now);
		return true;
	case ENTRY_ALIAS:
		if (!byte || !port_guid || alias_owner(registry, guid))
			return false;
		alias_put(registry, port_guid, byte, guid);
		return true;
	default:
		decode_subscription(registry, port_guid, body);
		return true;
	}
}

bool registry_is_newer(GBytes *bytes)
{
	size_t size;
	const uint8_t *data = g_bytes_get_data(bytes, &size);

	return size >= HEADER_SIZE && !memcmp(data, magic, sizeof magic) && data[sizeof magic] > FORMAT_VERSION;
}

bool registry_decode(struct registry *registry, GBytes *bytes, uint64_t now, GError **error)
{
	size_t size;
	const uint8_t *data = g_bytes_get_data(bytes, &size);
	struct group *group = NULL;

	if (size < HEADER_SIZE || memcmp(data, magic, sizeof magic) != 0)
		return error_set(error, "these are not fabctl's saved groups and services");
	if (registry_is_newer(bytes))
		return error_set(error, "the saved groups and services have format %u, but this fabctl reads up to %u",
				 data[sizeof magic], FORMAT_VERSION);
	for (size_t at = HEADER_SIZE; at < size; at += ENTRY_HEADER_SIZE + body_sizes[data[at]])
		if (data[at] >= ENTRY_KINDS || size - at < ENTRY_HEADER_SIZE + body_sizes[data[at]] ||
		    !decode_entry(registry, data + at, now, &group))
			return error_set(error, "the saved groups and services are damaged at byte %zu", at);
	return true;
}
