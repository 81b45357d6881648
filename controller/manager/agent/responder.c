#include "controller/manager/agent/responder.h"

#include <stdatomic.h>

enum { TRAP_BURST = 10, TRAP_WINDOW_MS = 5000, MUTED_INTERVAL_MS = 1000 };

struct sender {
	uint64_t port_guid, m_key;
	uint32_t window; /* the TRAP_WINDOW_MS in which it sent `count` traps */
	uint8_t count;
	bool muted; /* it is in the inbox's list of those */
};

struct responder {
	struct transport *transport;
	GMutex lock;
	GCond word;
	struct self self;
	atomic_uint activity;
	uint64_t trap_count, next_muted;
	struct sender *senders; /* by LID; 0 is the local port */
	unsigned top;           /* no LID above it has been learnt */
	struct inbox inbox;
};

struct responder *responder_new(struct transport *transport)
{
	struct responder *responder = g_new0(struct responder, 1);

	g_mutex_init(&responder->lock);
	g_cond_init(&responder->word);
	responder->transport = transport;
	responder->senders = g_new0(struct sender, LID_UNICAST_MAX + 1);
	return responder;
}

void inbox_clear(struct inbox *inbox)
{
	vec_free(&inbox->traps);
	vec_free(&inbox->muted);
}

void responder_free(struct responder *responder)
{
	if (!responder)
		return;
	inbox_clear(&responder->inbox);
	g_mutex_clear(&responder->lock);
	g_cond_clear(&responder->word);
	g_free(responder->senders);
	g_free(responder);
}

struct self responder_self(struct responder *responder)
{
	g_mutex_lock(&responder->lock);
	struct self self = responder->self;

	g_mutex_unlock(&responder->lock);
	return self;
}

void responder_set_self(struct responder *responder, const struct self *self)
{
	g_mutex_lock(&responder->lock);
	/* An accepted Set has decided the state, and the loop has yet to hear of it. */
	enum sm_state state = responder->inbox.control ? responder->self.state : self->state;

	responder->self = *self;
	responder->self.state = state;
	g_mutex_unlock(&responder->lock);
}

static void learn(struct sender *sender, const struct port *port)
{
	sender->port_guid = port->guid;
	sender->m_key = port->m_key;
}

void responder_learn_lids(struct responder *responder, const struct fabric *fabric)
{
	g_mutex_lock(&responder->lock);
	/* The routes to an absent host still lead to its place, where another could ask for its key with a trap. */
	for (; responder->top; responder->top--)
		responder->senders[responder->top].port_guid = responder->senders[responder->top].m_key = 0;
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		unsigned lid = port_is_endport(fabric, p) ? port_get(fabric, p, PI_LID) : 0;

		if (!lid || lid > LID_UNICAST_MAX)
			continue;
		learn(&responder->senders[lid], fabric_port(fabric, p));
		responder->top = MAX(responder->top, lid);
	}
	learn(&responder->senders[0], fabric_port(fabric, fabric->local_port));
	g_mutex_unlock(&responder->lock);
}

void self_encode(const struct self *self, uint8_t info[SMP_DATA_SIZE])
{
	memset(info, 0, SMP_DATA_SIZE);
	field_set(info, SMI_GUID, self->port_guid);
	field_set(info, SMI_KEY, self->keyring.sm_key);
	field_set(info, SMI_PRIORITY, self->priority);
	field_set(info, SMI_STATE, self->state);
}

/* During a rotation the master may change our port's key before we have read it again. */
static bool opens_port(const struct self *self, uint64_t m_key)
{
	return !self->m_key || m_key == self->m_key || keyring_has(&self->keyring, self->port_guid, m_key);
}

/* The state that a control leads to, or -1 where the standard does not allow it. */
static int state_after(enum sm_state state, uint32_t control)
{
	switch (control) {
	case SM_CONTROL_HANDOVER:
		return state == SM_NOT_ACTIVE ? -1 : SM_MASTER;
	case SM_CONTROL_ACKNOWLEDGE:
		return (int)state;
	case SM_CONTROL_DISABLE:
		return state == SM_STANDBY ? SM_NOT_ACTIVE : -1;
	case SM_CONTROL_STANDBY:
		return state == SM_NOT_ACTIVE ? SM_STANDBY : -1;
	case SM_CONTROL_DISCOVER:
		return state == SM_STANDBY ? SM_DISCOVERING : -1;
	default:
		return -1;
	}
}

static bool accept_control(struct responder *responder, uint32_t control, const uint8_t *sender)
{
	int state = state_after(responder->self.state, control);

	if (state < 0 || (control != SM_CONTROL_ACKNOWLEDGE && field_get(sender, SMI_STATE) != SM_MASTER))
		return false;
	if (control == SM_CONTROL_ACKNOWLEDGE)
		return true;
	responder->self.state = (enum sm_state)state;
	responder->inbox.control = control;
	responder->inbox.controller = field_get64(sender, SMI_GUID);
	g_cond_signal(&responder->word);
	return true;
}

static void leave_word(struct responder *responder, unsigned reasons)
{
	if (reasons & (WAKE_MISSED_REVISION | WAKE_VOUCHED))
		responder->inbox.reasons &= ~(unsigned)(WAKE_MISSED_REVISION | WAKE_VOUCHED);
	responder->inbox.reasons |= reasons;
	g_cond_signal(&responder->word);
}

static void encode_for_fabctl(const struct self *self, uint8_t *info)
{
	field_set(info, SMI_MARK, SMI_MARK_ANSWERING);
	field_set(info, SMI_KEY_PRINT, self->key_print);
	field_set(info, SMI_WITHHOLDS, self->withholds);
	field_set(info, SMI_DISPUTES_NAMES, self->disputes_names);
	field_set(info, SMI_HEAD_NUMBER, self->head.number);
	field_set(info, SMI_HEAD_PRINT, self->head.print);
	field_set(info, SMI_DOUBT,
		  self->state == SM_MASTER && !self->has_reviewed && !self->doubt ? DOUBT_UNDECIDED : self->doubt);
	field_set(info, SMI_MANAGERS, MIN(self->managers, SMI_MOST_MANAGERS));
	memcpy(info + SMI_DIGEST_OFFSET, self->digest, SMI_DIGEST_SIZE);
}

/* Turns the request into its response. False if it deserves none. SMInfo bypasses the port's own check of M_Key. */
static bool answer_sm_info(struct responder *responder, uint8_t *mad)
{
	const struct self *self = &responder->self;
	uint8_t *info = mad + SMP_DATA_OFFSET;
	bool is_set = field_get(mad, MAD_METHOD) == UMAD_METHOD_SET;
	bool asks_digest = field_get64(info, SMI_MARK) == SMI_MARK_ASKING;
	bool trusted = opens_port(self, field_get64(mad, SMP_M_KEY));

	if (!self->port_guid || (!trusted && (is_set || self->m_key_protection >= 2)))
		return false;
	trusted = trusted && (!is_set || field_get64(info, SMI_KEY) == self->keyring.sm_key);
	bool refused = is_set && !(trusted && accept_control(responder, field_get(mad, MAD_MODIFIER), info));

	if (trusted && asks_digest && field_get(info, SMI_WITHHOLDS))
		leave_word(responder, WAKE_MISSED_REVISION);
	/* The default SM_Key is no secret, and a manager that did not see it would become a second master. */
	trusted |= !is_set && self->keyring.sm_key == KEYRING_DEFAULT.sm_key;
	self_encode(self, info);
	field_set(info, SMI_ACTIVITY, ++responder->activity);
	if (!trusted)
		field_set(info, SMI_KEY, 0);
	if (trusted && asks_digest)
		encode_for_fabctl(self, info);
	smp_make_response(mad, refused ? UMAD_STATUS_INVALID_ATTR_VALUE : 0);
	return true;
}

/* Turns the trap into its repress. The sender is taken from the packet, since a notice can name anyone. */
static bool note_trap(struct responder *responder, unsigned lid, uint8_t *mad, uint64_t now)
{
	const uint8_t *notice = mad + SMP_DATA_OFFSET;
	struct sender *sender = &responder->senders[lid];
	struct trap trap = { sender->port_guid, (uint16_t)lid, (uint16_t)field_get(notice, NOTICE_TRAP_NUMBER) };

	field_set(mad, MAD_METHOD, UMAD_METHOD_TRAP_REPRESS);
	field_set(mad, SMP_M_KEY, sender->m_key);
	responder->trap_count++;
	if (!field_get(notice, NOTICE_IS_GENERIC))
		return false;
	if (sender->window != (uint32_t)(now / TRAP_WINDOW_MS)) {
		sender->window = (uint32_t)(now / TRAP_WINDOW_MS);
		sender->count = 0;
	}
	if (sender->count < TRAP_BURST) {
		sender->count++;
		vec_push(&responder->inbox.traps, trap);
		g_cond_signal(&responder->word);
		return true;
	}
	if (!sender->muted)
		vec_push(&responder->inbox.muted, trap);
	sender->muted = true;
	return false;
}

bool responder_receive(struct responder *responder, const struct mad_packet *packet)
{
	struct transport *transport = responder->transport;
	uint8_t mad[MAD_SIZE];
	bool notable = false;

	if (packet->length != MAD_SIZE)
		return false;
	memcpy(mad, packet->data, MAD_SIZE);
	unsigned method = field_get(mad, MAD_METHOD);
	unsigned attribute = field_get(mad, MAD_ATTRIBUTE);
	/* A repress carries an M_Key, so it must go to the LID that the key belongs to, and by no other route. */
	bool reply = method == UMAD_METHOD_TRAP && attribute == UMAD_ATTR_NOTICE &&
		     field_get(mad, MAD_CLASS) == UMAD_CLASS_SUBN_LID_ROUTED && packet->address.lid <= LID_UNICAST_MAX;
	uint64_t now = transport->ops->now(transport);

	g_mutex_lock(&responder->lock);
	if (reply)
		notable = note_trap(responder, packet->address.lid, mad, now);
	else if ((method == UMAD_METHOD_GET || method == UMAD_METHOD_SET) && attribute == UMAD_SM_ATTR_SM_INFO)
		reply = answer_sm_info(responder, mad);
	g_mutex_unlock(&responder->lock);
	/* If our key is wrong too, the repress raises this trap again, so the limit must end the exchange. */
	if (method == UMAD_METHOD_TRAP && field_get(mad + SMP_DATA_OFFSET, NOTICE_TRAP_NUMBER) == UMAD_SM_BAD_MKEY_TRAP)
		reply = notable;
	if (reply)
		transport->ops->send(transport, &(struct mad_packet){ packet->address, mad, MAD_SIZE, false }, 0, NULL);
	return notable;
}

uint64_t responder_trap_count(struct responder *responder)
{
	g_mutex_lock(&responder->lock);
	uint64_t count = responder->trap_count;

	g_mutex_unlock(&responder->lock);
	return count;
}

uint32_t responder_activity(struct responder *responder)
{
	return responder->activity;
}

void responder_wake(struct responder *responder, unsigned reasons)
{
	g_mutex_lock(&responder->lock);
	leave_word(responder, reasons);
	g_mutex_unlock(&responder->lock);
}

static bool has_word(const struct inbox *inbox)
{
	return inbox->reasons || inbox->traps.count || inbox->control;
}

bool responder_wait(struct responder *responder, unsigned wait_ms)
{
	gint64 deadline = g_get_monotonic_time() + (gint64)wait_ms * 1000;

	g_mutex_lock(&responder->lock);
	while (wait_ms && !has_word(&responder->inbox))
		if (!g_cond_wait_until(&responder->word, &responder->lock, deadline))
			break;
	bool found = has_word(&responder->inbox);

	g_mutex_unlock(&responder->lock);
	return found;
}

struct inbox responder_take(struct responder *responder)
{
	uint64_t now = responder->transport->ops->now(responder->transport);

	g_mutex_lock(&responder->lock);
	struct inbox taken = responder->inbox;

	responder->inbox = (struct inbox){ 0 };
	if (now < responder->next_muted) {
		responder->inbox.muted = taken.muted;
		memset(&taken.muted, 0, sizeof taken.muted);
	} else if (taken.muted.count) {
		responder->next_muted = now + MUTED_INTERVAL_MS;
	}
	vec_each(trap, &taken.muted)
		responder->senders[trap->lid].muted = false;
	g_mutex_unlock(&responder->lock);
	return taken;
}
