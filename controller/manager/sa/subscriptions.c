/* InformInfo and InformInfoRecord: who wants to hear of which notices. */
#include "controller/manager/sa/registry.h"

static int compare_subscriptions(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	const struct subscription *a = left, *b = right;

	return a->port_guid == b->port_guid ? memcmp(a->inform, b->inform, INFORM_INFO_SIZE)
					    : COMPARE(a->port_guid, b->port_guid);
}

GTree *subscriptions_new(void)
{
	return g_tree_new_full(compare_subscriptions, NULL, NULL, g_free);
}

void subscription_put(struct registry *registry, const struct subscription *subscription)
{
	struct subscription *held = g_tree_lookup(registry->subscriptions, subscription);

	if (!held) {
		held = g_memdup2(subscription, sizeof *subscription);
		held->next_notice = registry->notice_count;
		g_tree_insert(registry->subscriptions, held, held);
		quota_add(&registry->subscription_quota, held->port_guid, 1);
	}
	held->address = subscription->address;
	held->trusted = subscription->trusted;
	held->response_time = subscription->response_time;
	registry->generation++;
}

static void subscription_drop(struct registry *registry, struct subscription *subscription)
{
	if (subscription->attempts)
		g_hash_table_remove(registry->subscription_by_tid, GUINT_TO_POINTER(subscription->tid));
	quota_add(&registry->subscription_quota, subscription->port_guid, -1);
	registry->generation++;
	g_tree_remove(registry->subscriptions, subscription);
}

static bool is_orphan(void *subscription, const void *turnover)
{
	return !turnover_keeps(turnover, ((struct subscription *)subscription)->port_guid);
}

static void drop_orphan(void *subscription, const void *context)
{
	subscription_drop(((const struct turnover *)context)->registry, subscription);
}

static uint32_t print_of(uint64_t sa_key)
{
	uint64_t key = GUINT64_TO_BE(sa_key);
	g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)&key, sizeof key);

	digest[8] = '\0';
	return (uint32_t)g_ascii_strtoull(digest, NULL, 16) | 1;
}

void subscriptions_follow(const struct turnover *turnover)
{
	uint32_t print = print_of(turnover->after->sa_key);

	tree_remove_if(turnover->registry->subscriptions, is_orphan, turnover, drop_orphan);
	if (print == turnover->registry->key_print)
		return;
	if (turnover->registry->key_print != SA_KEY_PRINT_UNRECORDED)
		tree_each(node, turnover->registry->subscriptions)
			((struct subscription *)g_tree_node_value(node))->trusted = false;
	turnover->registry->key_print = print;
	turnover->registry->generation++;
}

/* Reports go to the queue pair that subscribed. Another may unsubscribe it by naming it. */
static struct subscription read_subscription(const struct request *request)
{
	static const unsigned copied[] = { INFORM_FIRST_LID, INFORM_LAST_LID,    INFORM_IS_GENERIC,
					   INFORM_TYPE,      INFORM_TRAP_NUMBER, INFORM_PRODUCER };
	struct subscription subscription = { .port_guid = view_guid(request->view, request->requester),
					     .address = request->packet->address,
					     .trusted = request->trusted,
					     .response_time =
						     (uint8_t)field_get(request->record, INFORM_RESPONSE_TIME) };

	memcpy(subscription.inform, request->record, GID_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(copied); i++)
		field_set(subscription.inform, copied[i], field_get(request->record, copied[i]));
	field_set(subscription.inform, INFORM_SUBSCRIBE, 1);
	field_set(subscription.inform, INFORM_QPN, subscription.address.qpn);
	return subscription;
}

/* Any port may be named, present or not: what the subscriber may learn is decided for each notice. */
static bool may_subscribe(const struct request *request)
{
	return request->trusted || !field_get(request->record, INFORM_IS_GENERIC) ||
	       !trap_is_secret(field_get(request->record, INFORM_TRAP_NUMBER));
}

static unsigned subscribe(struct request *request)
{
	struct registry *registry = request->registry;
	struct subscription wanted = read_subscription(request);
	struct subscription *held = g_tree_lookup(registry->subscriptions, &wanted);
	unsigned subscribing = field_get(request->record, INFORM_SUBSCRIBE);

	if (subscribing > 1 || field_get(request->record, INFORM_IS_GENERIC) > 1 ||
	    (subscribing && !may_subscribe(request)))
		return UMAD_SA_STATUS_REQ_INVALID;
	if (subscribing) {
		if (!held && !quota_allows(&registry->subscription_quota, wanted.port_guid,
					   request->view->spec->subnet.manager.sa.max_subscriptions))
			return UMAD_SA_STATUS_NO_RESOURCES;
		subscription_put(registry, &wanted);
	} else {
		field_set(wanted.inform, INFORM_QPN, field_get(request->record, INFORM_QPN));
		held = held ? held : g_tree_lookup(registry->subscriptions, &wanted);
		if (!held)
			return UMAD_SA_STATUS_REQ_INVALID;
		subscription_drop(registry, held);
	}
	request_add(request, request->record);
	return UMAD_SA_STATUS_SUCCESS;
}

/* Without the SA key, a requester sees only its own. */
static unsigned list(struct request *request)
{
	const struct view *view = request->view;
	uint8_t record[INFORM_RECORD_SIZE] = { 0 };
	unsigned number = 0;

	tree_each(node, request->registry->subscriptions) {
		const struct subscription *subscription = g_tree_node_value(node);
		uint32_t port = view_port_of_guid(view, subscription->port_guid);

		if (!request_spend(request, 1))
			break;
		number = field_get64(record, GID_GUID) == subscription->port_guid ? number + 1 : 0;
		gid_set(record, view->spec->subnet.prefix, subscription->port_guid);
		field_set(record, IIR_ENUM, number);
		memcpy(record + IIR_INFORM_AT, subscription->inform, INFORM_INFO_SIZE);
		field_set(record + IIR_INFORM_AT, INFORM_RESPONSE_TIME, subscription->response_time);
		if (port == request->requester || (request->trusted && view_sees(view, request->requester, port)))
			request_offer(request, record);
	}
	return UMAD_SA_STATUS_SUCCESS;
}

const struct record_type inform_info_type = {
	.attribute = UMAD_ATTR_INFORM_INFO,
	.size = INFORM_INFO_SIZE,
	.registered = true,
	.set = subscribe,
};

const struct record_type inform_record_type = {
	.attribute = UMAD_SA_ATTR_INFORM_INFO_REC,
	.size = INFORM_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24),
	.unmatched = COMPONENT(2) | COMPONENT(6) | COMPONENT(12) | COMPONENT(14),
	.registered = true,
	.list = list,
};
