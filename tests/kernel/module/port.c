// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* PortInfo: which values a Set may carry, the link's state machine, and the events that follow. */
#include "softib.h"

enum { WIDTH_1X_4X = 0x03, WIDTH_ALL = 0xff };
enum { SPEED_SDR_DDR_QDR = 0x07, SPEED_ALL = 0x0f };
enum { VLS_1 = 1, VLS_8 = 4 };

void softib_port_init(struct softib_adapter *adapter)
{
	struct ib_port_info *info = &adapter->port;

	*info = (struct ib_port_info){
		.gid_prefix = cpu_to_be64(0xfe80000000000000ULL),
		.cap_mask = cpu_to_be32(IB_PORT_SL_MAP_SUP | IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_CLIENT_REG_SUP),
		.local_port_num = SOFTIB_PORT,
		.link_width_supported = WIDTH_1X_4X,
		.link_width_enabled = WIDTH_1X_4X,
		.link_width_active = IB_WIDTH_4X,
		.vl_arb_high_cap = SOFTIB_VLARB_ENTRIES,
		.vl_arb_low_cap = SOFTIB_VLARB_ENTRIES,
		.guid_cap = SOFTIB_GUIDS,
		.resv_resptimevalue = 16,
	};
	PORT_PUT(info, PI_STATE, IB_PORT_INIT);
	PORT_PUT(info, PI_PHYS_STATE, IB_PORT_PHYS_STATE_LINK_UP);
	PORT_PUT(info, PI_DOWN_DEFAULT, IB_PORT_PHYS_STATE_POLLING);
	PORT_PUT(info, PI_SPEED_SUPPORTED, SPEED_SDR_DDR_QDR);
	PORT_PUT(info, PI_SPEED_ENABLED, SPEED_SDR_DDR_QDR);
	PORT_PUT(info, PI_SPEED_ACTIVE, IB_SPEED_QDR);
	PORT_PUT(info, PI_VL_CAP, VLS_8);
	PORT_PUT(info, PI_MTU_CAP, IB_MTU_4096);
	/* The least there is, so that a manager which leaves these alone gets noticed. */
	PORT_PUT(info, PI_OPERATIONAL_VLS, VLS_1);
	PORT_PUT(info, PI_NEIGHBOR_MTU, IB_MTU_256);
}

static bool is_unicast(__be16 lid)
{
	return lid && be16_to_cpu(lid) < be16_to_cpu(IB_MULTICAST_LID_BASE);
}

static bool may_enter(const struct softib_adapter *adapter, u8 state)
{
	u8 now = PORT_GET(&adapter->port, PI_STATE);

	switch (state) {
	case IB_PORT_NOP:
	case IB_PORT_DOWN:
		return true;
	case IB_PORT_ARMED:
		return now == IB_PORT_INIT;
	case IB_PORT_ACTIVE:
		return now == IB_PORT_ARMED && PORT_GET(&adapter->peer->port, PI_STATE) >= IB_PORT_ARMED;
	default:
		return false;
	}
}

/* Names the first field that is not acceptable, or returns NULL. */
static const char *invalid_field(const struct softib_adapter *adapter, const struct ib_port_info *wanted)
{
	const struct ib_port_info *info = &adapter->port;
	u8 state = PORT_GET(wanted, PI_STATE), phys_state = PORT_GET(wanted, PI_PHYS_STATE);
	u8 width = wanted->link_width_enabled, speed = PORT_GET(wanted, PI_SPEED_ENABLED);
	u8 mtu = PORT_GET(wanted, PI_NEIGHBOR_MTU);

	if (!is_unicast(wanted->lid) || be16_to_cpu(wanted->lid) % BIT(PORT_GET(wanted, PI_LMC)))
		return "LID";
	if (!is_unicast(wanted->sm_lid))
		return "MasterSMLID";
	if (!may_enter(adapter, state))
		return "PortState";
	if (phys_state > IB_PORT_PHYS_STATE_DISABLED || (phys_state && state > IB_PORT_DOWN))
		return "PortPhysicalState";
	if (PORT_GET(wanted, PI_DOWN_DEFAULT) > IB_PORT_PHYS_STATE_POLLING)
		return "LinkDownDefaultState";
	if (width != WIDTH_ALL && (width & ~WIDTH_1X_4X))
		return "LinkWidthEnabled";
	if (speed != SPEED_ALL && (speed & ~SPEED_SDR_DDR_QDR))
		return "LinkSpeedEnabled";
	if (mtu < IB_MTU_256 || mtu > PORT_GET(info, PI_MTU_CAP))
		return "NeighborMTU";
	if (PORT_GET(wanted, PI_OPERATIONAL_VLS) > PORT_GET(info, PI_VL_CAP))
		return "OperationalVLs";
	return NULL;
}

static void enter(struct softib_adapter *adapter, u8 state)
{
	bool was_active = PORT_GET(&adapter->port, PI_STATE) == IB_PORT_ACTIVE;

	PORT_PUT(&adapter->port, PI_STATE, state);
	if (state == IB_PORT_ACTIVE)
		adapter->events |= BIT(IB_EVENT_PORT_ACTIVE);
	else if (was_active)
		adapter->events |= BIT(IB_EVENT_PORT_ERR);
}

static bool is_disabled(const struct softib_adapter *adapter)
{
	return PORT_GET(&adapter->port, PI_PHYS_STATE) == IB_PORT_PHYS_STATE_DISABLED;
}

/* The link drops and, unless an end is disabled, trains again at once. */
static void retrain(struct softib_adapter *adapter)
{
	struct softib_adapter *ends[] = { adapter, adapter->peer };
	bool up = !is_disabled(ends[0]) && !is_disabled(ends[1]);
	u8 phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_POLLING;
	int i;

	for (i = 0; i < ARRAY_SIZE(ends); i++) {
		enter(ends[i], up ? IB_PORT_INIT : IB_PORT_DOWN);
		if (!is_disabled(ends[i]))
			PORT_PUT(&ends[i]->port, PI_PHYS_STATE, phys_state);
	}
}

static void note_events(struct softib_adapter *adapter, const struct ib_port_info *wanted)
{
	const struct ib_port_info *info = &adapter->port;

	if (wanted->gid_prefix != info->gid_prefix)
		adapter->events |= BIT(IB_EVENT_GID_CHANGE);
	if (wanted->lid != info->lid || PORT_GET(wanted, PI_LMC) != PORT_GET(info, PI_LMC))
		adapter->events |= BIT(IB_EVENT_LID_CHANGE);
	if (wanted->sm_lid != info->sm_lid || PORT_GET(wanted, PI_SM_SL) != PORT_GET(info, PI_SM_SL))
		adapter->events |= BIT(IB_EVENT_SM_CHANGE);
	if (PORT_GET(wanted, PI_REREGISTER))
		adapter->events |= BIT(IB_EVENT_CLIENT_REREGISTER);
}

static void store_settings(struct ib_port_info *info, const struct ib_port_info *wanted)
{
	info->mkey = wanted->mkey;
	info->mkey_lease_period = wanted->mkey_lease_period;
	info->gid_prefix = wanted->gid_prefix;
	info->lid = wanted->lid;
	info->sm_lid = wanted->sm_lid;
	info->vl_high_limit = wanted->vl_high_limit;
	info->localphyerrors_overrunerrors = wanted->localphyerrors_overrunerrors;
	PORT_PUT(info, PI_MKEY_PROTECTION, PORT_GET(wanted, PI_MKEY_PROTECTION));
	PORT_PUT(info, PI_LMC, PORT_GET(wanted, PI_LMC));
	PORT_PUT(info, PI_NEIGHBOR_MTU, PORT_GET(wanted, PI_NEIGHBOR_MTU));
	PORT_PUT(info, PI_SM_SL, PORT_GET(wanted, PI_SM_SL));
	PORT_PUT(info, PI_SUBNET_TIMEOUT, PORT_GET(wanted, PI_SUBNET_TIMEOUT));

	/* Zero leaves these as they are. */
	if (wanted->link_width_enabled)
		info->link_width_enabled = wanted->link_width_enabled & WIDTH_1X_4X;
	if (PORT_GET(wanted, PI_SPEED_ENABLED))
		PORT_PUT(info, PI_SPEED_ENABLED, PORT_GET(wanted, PI_SPEED_ENABLED) & SPEED_SDR_DDR_QDR);
	if (PORT_GET(wanted, PI_DOWN_DEFAULT))
		PORT_PUT(info, PI_DOWN_DEFAULT, PORT_GET(wanted, PI_DOWN_DEFAULT));
	if (PORT_GET(wanted, PI_OPERATIONAL_VLS))
		PORT_PUT(info, PI_OPERATIONAL_VLS, PORT_GET(wanted, PI_OPERATIONAL_VLS));

	/* Zero clears these. */
	if (!wanted->mkey_violations)
		info->mkey_violations = 0;
	if (!wanted->pkey_violations)
		info->pkey_violations = 0;
	if (!wanted->qkey_violations)
		info->qkey_violations = 0;
}

/* Applies all of a Set, or none of it. */
bool softib_port_set(struct softib_adapter *adapter, const struct ib_port_info *wanted)
{
	const char *invalid = invalid_field(adapter, wanted);
	u8 state = PORT_GET(wanted, PI_STATE), phys_state = PORT_GET(wanted, PI_PHYS_STATE);

	if (invalid) {
		dev_warn(&adapter->ib.dev, "invalid %s in PortInfo\n", invalid);
		return false;
	}
	note_events(adapter, wanted);
	store_settings(&adapter->port, wanted);
	if (phys_state)
		PORT_PUT(&adapter->port, PI_PHYS_STATE, phys_state);
	if (phys_state || state == IB_PORT_DOWN)
		retrain(adapter);
	else if (state != IB_PORT_NOP)
		enter(adapter, state);
	return true;
}

void softib_raise_events(struct softib_adapter *adapter)
{
	struct ib_event event = { .device = &adapter->ib, .element.port_num = SOFTIB_PORT };
	unsigned long events, flags;
	unsigned int type;

	spin_lock_irqsave(&softib_lock, flags);
	events = adapter->events;
	adapter->events = 0;
	spin_unlock_irqrestore(&softib_lock, flags);

	for (type = 0; type < BITS_PER_LONG; type++) {
		event.event = type;
		if (events & BIT(type))
			ib_dispatch_event(&event);
	}
}
