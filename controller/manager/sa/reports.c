/*
 * Notices and their Reports. Notices go into one ring, which each subscriber reads at the pace of its own
 * acknowledgements: a storm of events costs no memory per subscriber, and a dead subscriber delays no other.
 */
#include "controller/manager/sa/registry.h"
#include "schema/base/log.h"

enum {
	NOTICE_SUBNET_MANAGEMENT = 3,
	PRODUCER_CLASS_MANAGER = 4,
	REPORT_TIMEOUT_MS = 1000,
	REPORT_ATTEMPTS = 4,
	/* For each call of reports_send(). */
	MAX_REPORTS = 128,
	MAX_COMPARISONS = 100000,
};

bool trap_is_secret(unsigned number)
{
	return number >= UMAD_SM_BAD_MKEY_TRAP && number <= UMAD_SM_BAD_SWITCH_PKEY_TRAP;
}

/* The notice is told to ports that can talk to one with these keys. */
static void post(struct registry *registry, struct notice notice, struct keyset keys)
{
	struct notice *slot = &registry->notices[registry->notice_count % NOTICE_BACKLOG];

	if (!g_tree_nnodes(registry->subscriptions))
		return;
	g_free(slot->keys);
	*slot = notice;
	slot->keys = g_memdup2(keys.keys, keys.count * sizeof *keys.keys);
	slot->key_count = keys.count;
	registry->notice_count++;
}

static struct notice own_notice(const struct view *view, unsigned trap, const uint8_t *gid)
{
	uint32_t self = view->fabric->local_port;
	struct notice notice = { .lid = view->lids->base[self] };

	field_set(notice.data, NOTICE_IS_GENERIC, 1);
	field_set(notice.data, NOTICE_TYPE, NOTICE_SUBNET_MANAGEMENT);
	field_set(notice.data, NOTICE_PRODUCER, PRODUCER_CLASS_MANAGER);
	field_set(notice.data, NOTICE_TRAP_NUMBER, trap);
	field_set(notice.data, NOTICE_ISSUER_LID, notice.lid);
	memcpy(notice.data + NOTICE_GID_AT, gid, GID_SIZE);
	gid_set(notice.data + NOTICE_ISSUER_GID_AT, view->spec->subnet.prefix, view_guid(view, self));
	memcpy(notice.gid, gid, GID_SIZE);
	return notice;
}

void notice_port(struct registry *registry, const struct view *view, unsigned trap, uint32_t port, uint64_t guid)
{
	uint8_t gid[GID_SIZE];

	gid_set(gid, view->spec->subnet.prefix, guid);
	struct notice notice = own_notice(view, trap, gid);

	notice.lid = view->lids->base[port];
	post(registry, notice, view->ports[port].keys);
}

void notice_group(struct registry *registry, const struct view *view, unsigned trap, const struct group *group)
{
	uint16_t pkey = (uint16_t)field_get(group->record, MCM_PKEY);

	post(registry, own_notice(view, trap, group->record), (struct keyset){ &pkey, 1 });
}

static bool is_secret(const uint8_t *data)
{
	return field_get(data, NOTICE_IS_GENERIC) && trap_is_secret(field_get(data, NOTICE_TRAP_NUMBER));
}

void notice_forward(struct registry *registry, const struct view *view, unsigned lid, const uint8_t *data)
{
	unsigned number = field_get(data, NOTICE_TRAP_NUMBER);
	uint32_t port = lid ? view_port_of_lid(view, lid) : view->fabric->local_port;
	struct notice notice = { 0 };

	/* Only the manager speaks of ports and groups that come and go. */
	if (port == NONE || (field_get(data, NOTICE_IS_GENERIC) && number >= UMAD_SM_GID_IN_SERVICE_TRAP &&
			     number <= UMAD_SM_REPATH_TRAP))
		return;
	memcpy(notice.data, data, SMP_DATA_SIZE);
	/* A refused M_Key may be right for another port. */
	if (is_secret(data) && number == UMAD_SM_BAD_MKEY_TRAP)
		field_set(notice.data, NOTICE_256_M_KEY, 0);
	/* The sender decides who may hear of it, whoever the notice names. */
	notice.lid = view->lids->base[port];
	field_set(notice.data, NOTICE_ISSUER_LID, notice.lid);
	gid_set(notice.gid, view->spec->subnet.prefix, view_guid(view, port));
	memcpy(notice.data + NOTICE_ISSUER_GID_AT, notice.gid, GID_SIZE);
	post(registry, notice, view->ports[port].keys);
}

/* A field of all ones matches anything. */
static bool field_allows(const uint8_t *inform, unsigned field, const struct notice *notice, unsigned notice_field)
{
	uint32_t wanted = field_get(inform, field);

	return wanted == (1U << field_bits(field)) - 1 || wanted == field_get(notice->data, notice_field);
}

static bool is_about(const uint8_t *inform, const struct notice *notice)
{
	unsigned first = field_get(inform, INFORM_FIRST_LID), last = field_get(inform, INFORM_LAST_LID);

	if (inform[0] == GID_MULTICAST)
		return !memcmp(inform, notice->gid, GID_SIZE);
	if (!gid_is_zero(inform))
		return field_get64(inform, GID_GUID) == field_get64(notice->gid, GID_GUID);
	return first == LID_PERMISSIVE || (notice->lid >= first && notice->lid <= MAX(first, last));
}

static bool is_wanted(const struct subscription *subscription, const struct view *view, uint32_t port,
		      const struct notice *notice)
{
	const uint8_t *inform = subscription->inform;

	return field_allows(inform, INFORM_TRAP_NUMBER, notice, NOTICE_TRAP_NUMBER) &&
	       field_get(inform, INFORM_IS_GENERIC) == field_get(notice->data, NOTICE_IS_GENERIC) &&
	       field_allows(inform, INFORM_TYPE, notice, NOTICE_TYPE) &&
	       field_allows(inform, INFORM_PRODUCER, notice, NOTICE_PRODUCER) && is_about(inform, notice) &&
	       (!is_secret(notice->data) || (subscription->trusted && view_honours_key(view, port))) &&
	       keysets_meet(view->ports[port].keys, (struct keyset){ notice->keys, notice->key_count });
}

struct courier {
	struct registry *registry;
	const struct view *view;
	struct transport *transport;
	uint64_t now;
	unsigned reports, comparisons;
};

static void send_report(struct courier *courier, struct subscription *subscription, uint32_t port)
{
	uint8_t mad[MAD_SIZE] = { 0 };
	struct mad_packet packet = { subscription->address, mad, sizeof mad, false };
	g_autoptr(GError) error = NULL;

	field_set(mad, MAD_BASE_VERSION, UMAD_BASE_VERSION);
	field_set(mad, MAD_CLASS, UMAD_CLASS_SUBN_ADM);
	field_set(mad, MAD_CLASS_VERSION, UMAD_SA_CLASS_VERSION);
	field_set(mad, MAD_METHOD, UMAD_METHOD_REPORT);
	field_set(mad, MAD_TID, subscription->tid);
	field_set(mad, MAD_ATTRIBUTE, UMAD_ATTR_NOTICE);
	field_set(mad, SA_RECORD_WORDS, NOTICE_SIZE / 8);
	memcpy(mad + SA_HEADER_SIZE, courier->registry->notices[subscription->next_notice % NOTICE_BACKLOG].data,
	       NOTICE_SIZE);
	packet.address.lid = courier->view->lids->base[port];
	/* The kernel refuses a TID that it still waits on, so ours is the later deadline. */
	subscription->deadline = courier->now + REPORT_TIMEOUT_MS + REPORT_TIMEOUT_MS / 4;
	subscription->attempts++;
	courier->reports++;
	if (!courier->transport->ops->send(courier->transport, &packet, REPORT_TIMEOUT_MS, &error))
		log_debug("a Report to LID %u was not sent: %s", packet.address.lid, error->message);
}

static void finish_report(struct registry *registry, struct subscription *subscription, uint64_t next_notice)
{
	g_hash_table_remove(registry->subscription_by_tid, GUINT_TO_POINTER(subscription->tid));
	subscription->attempts = 0;
	subscription->next_notice = next_notice;
}

static void start_report(struct courier *courier, struct subscription *subscription, uint32_t port)
{
	struct registry *registry = courier->registry;

	if (registry->notice_count - subscription->next_notice > NOTICE_BACKLOG)
		subscription->next_notice = registry->notice_count - NOTICE_BACKLOG;
	for (; subscription->next_notice < registry->notice_count; subscription->next_notice++) {
		courier->comparisons++;
		if (!is_wanted(subscription, courier->view, port,
			       &registry->notices[subscription->next_notice % NOTICE_BACKLOG]))
			continue;
		subscription->tid = ++registry->last_tid;
		g_hash_table_insert(registry->subscription_by_tid, GUINT_TO_POINTER(subscription->tid), subscription);
		registry->reports++;
		send_report(courier, subscription, port);
		return;
	}
}

static void serve(struct courier *courier, struct subscription *subscription)
{
	struct registry *registry = courier->registry;
	uint64_t behind = registry->notice_count - subscription->next_notice;

	if (!behind || (subscription->attempts && courier->now < subscription->deadline))
		return;
	uint32_t port = view_port_of_guid(courier->view, subscription->port_guid);

	if (port == NONE)
		return;
	if (!subscription->attempts)
		start_report(courier, subscription, port);
	else if (subscription->attempts < REPORT_ATTEMPTS && behind <= NOTICE_BACKLOG)
		send_report(courier, subscription, port);
	else
		finish_report(registry, subscription, subscription->next_notice + 1);
}

void reports_send(struct registry *registry, const struct view *view, struct transport *transport)
{
	struct courier courier = { registry, view, transport, transport->ops->now(transport), 0, 0 };

	tree_each(node, registry->subscriptions) {
		if (courier.reports >= MAX_REPORTS || courier.comparisons >= MAX_COMPARISONS)
			break;
		serve(&courier, g_tree_node_value(node));
	}
}

void reports_acknowledge(struct registry *registry, const struct view *view, struct transport *transport,
			 const struct mad_packet *response)
{
	struct courier courier = { registry, view, transport, transport->ops->now(transport), 0, 0 };
	struct subscription *subscription = g_hash_table_lookup(
		registry->subscription_by_tid, GUINT_TO_POINTER(field_get(response->data, MAD_TID_LOW)));
	uint32_t sender = view_port_of_lid(view, response->address.lid);

	if (!subscription || sender == NONE || view_guid(view, sender) != subscription->port_guid)
		return;
	finish_report(registry, subscription, subscription->next_notice + 1);
	serve(&courier, subscription);
}
