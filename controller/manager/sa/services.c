/* ServiceRecord: what hosts advertise, for as long as their leases last. */
#include "controller/manager/sa/registry.h"

#define LEASE_FOREVER UINT32_MAX

enum {
	IDENTITY_SIZE = 26, /* the ID, the GID and the P_Key */
	HAS_ID = 1 << 0,
	HAS_GID = 1 << 1,
	HAS_PKEY = 1 << 2,
	HAS_RESERVED = 1 << 3,
	HAS_LEASE = 1 << 4,
};

static int compare_services(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return memcmp(a, b, IDENTITY_SIZE);
}

GTree *services_new(void)
{
	return g_tree_new_full(compare_services, NULL, NULL, g_free);
}

static void service_drop(struct registry *registry, struct service *service)
{
	quota_add(&registry->service_quota, service->port_guid, -1);
	registry->generation++;
	g_tree_remove(registry->services, service->record);
}

void service_put(struct registry *registry, const uint8_t *record, uint64_t port_guid, uint64_t now)
{
	struct service *old = g_tree_lookup(registry->services, record);
	struct service *service = g_new(struct service, 1);
	uint64_t lease = field_get(record, SR_LEASE);

	if (old)
		service_drop(registry, old);
	memcpy(service->record, record, SERVICE_RECORD_SIZE);
	service->port_guid = port_guid;
	service->expires = lease == LEASE_FOREVER ? UINT64_MAX : now + lease * 1000;
	g_tree_insert(registry->services, service->record, service);
	quota_add(&registry->service_quota, port_guid, 1);
	registry->next_expiry = MIN(registry->next_expiry, service->expires);
	registry->generation++;
}

void service_describe(const struct service *service, uint64_t now, uint8_t *record)
{
	memcpy(record, service->record, SERVICE_RECORD_SIZE);
	if (service->expires != UINT64_MAX)
		field_set(record, SR_LEASE, (service->expires - MIN(now, service->expires) + 999) / 1000);
}

struct expiry {
	struct registry *registry;
	uint64_t now;
};

static bool has_expired(void *value, const void *context)
{
	const struct service *service = value;
	const struct expiry *expiry = context;

	if (service->expires > expiry->now)
		expiry->registry->next_expiry = MIN(expiry->registry->next_expiry, service->expires);
	return service->expires <= expiry->now;
}

static void drop_expired(void *service, const void *context)
{
	service_drop(((const struct expiry *)context)->registry, service);
}

void services_expire(struct registry *registry, uint64_t now)
{
	if (now < registry->next_expiry)
		return;
	registry->next_expiry = UINT64_MAX;
	tree_remove_if(registry->services, has_expired, &(struct expiry){ registry, now }, drop_expired);
}

static bool is_orphan(void *value, const void *turnover)
{
	const struct service *service = value;

	return !turnover_keeps_member(turnover, service->port_guid, field_get64(service->record + SR_GID_AT, GID_GUID),
				      field_get(service->record, SR_PKEY));
}

static void drop_orphan(void *service, const void *context)
{
	service_drop(((const struct turnover *)context)->registry, service);
}

void services_follow(const struct turnover *turnover)
{
	tree_remove_if(turnover->registry->services, is_orphan, turnover, drop_orphan);
}

static void add_service(struct request *request, uint8_t *record)
{
	if (!request->trusted)
		memset(record + SR_KEY_AT, 0, SR_KEY_SIZE);
	request_add(request, record);
}

/* A service with no P_Key is offered in all of its port's partitions. */
static bool may_use(const struct request *request, const struct service *service)
{
	const struct view *view = request->view;
	uint32_t port = view_port_of_guid(view, service->port_guid);
	unsigned pkey = field_get(service->record, SR_PKEY);

	return view_sees(view, request->requester, port) &&
	       (!(pkey & PKEY_BASE) || keyset_find(view->ports[request->requester].keys, pkey));
}

static unsigned list(struct request *request)
{
	uint8_t record[SERVICE_RECORD_SIZE];

	tree_each(node, request->registry->services) {
		const struct service *service = g_tree_node_value(node);

		if (!request_spend(request, 1))
			break;
		service_describe(service, request->now, record);
		if (service->expires > request->now && request_matches(request, record) && may_use(request, service))
			add_service(request, record);
	}
	return UMAD_SA_STATUS_SUCCESS;
}

static unsigned advertise(struct request *request)
{
	struct registry *registry = request->registry;
	uint64_t port_guid = view_guid(request->view, request->requester);
	uint8_t record[SERVICE_RECORD_SIZE];

	if (!request_has(request, HAS_ID | HAS_GID))
		return UMAD_SA_STATUS_INSUF_COMPS;
	memcpy(record, request->record, sizeof record);
	if (!request_has(request, HAS_PKEY))
		field_set(record, SR_PKEY, 0);
	if (!request_has(request, HAS_LEASE))
		field_set(record, SR_LEASE, LEASE_FOREVER);
	unsigned pkey = field_get(record, SR_PKEY);

	if (!request_owns(request, record + SR_GID_AT) ||
	    (pkey & PKEY_BASE && !keyset_find(request->view->ports[request->requester].keys, pkey)))
		return UMAD_SA_STATUS_REQ_INVALID;
	if (!g_tree_lookup(registry->services, record) &&
	    !quota_allows(&registry->service_quota, port_guid, request->view->spec->subnet.manager.sa.max_services))
		return UMAD_SA_STATUS_NO_RESOURCES;
	service_put(registry, record, port_guid, request->now);
	add_service(request, record);
	return UMAD_SA_STATUS_SUCCESS;
}

static unsigned withdraw(struct request *request)
{
	struct service *service = g_tree_lookup(request->registry->services, request->record);
	uint8_t record[SERVICE_RECORD_SIZE];

	if (!service || service->port_guid != view_guid(request->view, request->requester))
		return UMAD_SA_STATUS_NO_RECORDS;
	service_describe(service, request->now, record);
	add_service(request, record);
	service_drop(request->registry, service);
	return UMAD_SA_STATUS_SUCCESS;
}

const struct record_type service_record_type = {
	.attribute = UMAD_SA_ATTR_SERVICE_REC,
	.size = SERVICE_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(64, 128, 16, 16, 32, 128, 512, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8,
				       16, 16, 16, 16, 16, 16, 16, 16, 32, 32, 32, 32, 64, 64),
	.unmatched = HAS_RESERVED | HAS_LEASE,
	.registered = true,
	.list = list,
	.set = advertise,
	.remove = withdraw,
};
