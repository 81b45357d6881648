// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The subnet management agent: answers SMPs, and counts them for the tests. */
#include <linux/module.h>

#include "softib.h"

#define ANSWERED (IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY)
#define DROPPED (IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED)
#define PASSED_UP IB_MAD_RESULT_SUCCESS

#define BAD_VERSION IB_MGMT_MAD_STATUS_BAD_VERSION
#define BAD_ATTRIBUTE IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB
#define BAD_VALUE IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE

enum { VLARB_LOW_BLOCK = 1, VLARB_HIGH_BLOCK = 3 };

static unsigned int sets;
module_param(sets, uint, 0444);
MODULE_PARM_DESC(sets, "Count of Sets that reached either agent");

static unsigned int refused_sets;
module_param(refused_sets, uint, 0444);
MODULE_PARM_DESC(refused_sets, "Count of Sets that were answered with an error");

/* One Get or Set. Each attribute's handler fills in the reply and returns the MAD status. */
struct request {
	struct softib_adapter *adapter;
	u32 modifier;
	const void *wanted; /* NULL for a Get */
	void *reply;
	bool knows_mkey;
};

static u16 node_description(const struct request *request)
{
	if (request->wanted)
		return BAD_ATTRIBUTE;
	memcpy(request->reply, request->adapter->ib.node_desc, IB_SMP_DATA_SIZE);
	return request->modifier ? BAD_VALUE : 0;
}

static u16 node_info(const struct request *request)
{
	struct ib_node_info *info = request->reply;

	if (request->wanted)
		return BAD_ATTRIBUTE;
	*info = (struct ib_node_info){
		.base_version = 1,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = 1,
		.sys_guid = request->adapter->ib.node_guid,
		.node_guid = request->adapter->ib.node_guid,
		.port_guid = request->adapter->guids[0],
		.partition_cap = cpu_to_be16(SOFTIB_PKEYS),
		.local_port_num = SOFTIB_PORT,
	};
	return request->modifier ? BAD_VALUE : 0;
}

static u16 port_info(const struct request *request)
{
	struct ib_port_info *info = request->reply;
	bool accepted;

	/* This also refuses bit 31, which is only for ports with extended speeds. */
	if (request->modifier > SOFTIB_PORT)
		return BAD_VALUE;
	accepted = !request->wanted || softib_port_set(request->adapter, request->wanted);
	*info = request->adapter->port;
	if (!request->knows_mkey && PORT_GET(info, PI_MKEY_PROTECTION))
		info->mkey = 0;
	return accepted ? 0 : BAD_VALUE;
}

/* Reads or writes a table, whose first bytes may be read-only. Returns whether it changed. */
static bool access_table(const struct request *request, void *table, size_t size, size_t read_only)
{
	bool changed = request->wanted && memcmp(table + read_only, request->wanted + read_only, size - read_only);

	if (changed)
		memcpy(table + read_only, request->wanted + read_only, size - read_only);
	memcpy(request->reply, table, size);
	return changed;
}

static u16 pkey_table(const struct request *request)
{
	struct softib_adapter *adapter = request->adapter;
	u16 block = request->modifier; /* the upper half selects a port, on switches only */

	if (block >= sizeof(adapter->pkeys) / IB_SMP_DATA_SIZE)
		return BAD_VALUE;
	if (access_table(request, (u8 *)adapter->pkeys + block * IB_SMP_DATA_SIZE, IB_SMP_DATA_SIZE, 0))
		adapter->events |= BIT(IB_EVENT_PKEY_CHANGE);
	return 0;
}

static u16 guid_info(const struct request *request)
{
	struct softib_adapter *adapter = request->adapter;
	u32 block = request->modifier;
	size_t read_only = block ? 0 : sizeof(adapter->guids[0]);

	if (block >= sizeof(adapter->guids) / IB_SMP_DATA_SIZE)
		return BAD_VALUE;
	if (access_table(request, (u8 *)adapter->guids + block * IB_SMP_DATA_SIZE, IB_SMP_DATA_SIZE, read_only))
		adapter->events |= BIT(IB_EVENT_GID_CHANGE);
	return 0;
}

static u16 sl2vl_table(const struct request *request)
{
	access_table(request, request->adapter->sl2vl, sizeof(request->adapter->sl2vl), 0);
	return 0;
}

static u16 vlarb_table(const struct request *request)
{
	struct softib_adapter *adapter = request->adapter;

	switch (request->modifier >> 16) {
	case VLARB_LOW_BLOCK:
		access_table(request, adapter->vlarb_low, sizeof(adapter->vlarb_low), 0);
		return 0;
	case VLARB_HIGH_BLOCK:
		access_table(request, adapter->vlarb_high, sizeof(adapter->vlarb_high), 0);
		return 0;
	default:
		return BAD_VALUE;
	}
}

static u16 serve(const struct request *request, __be16 attribute)
{
	switch (attribute) {
	case IB_SMP_ATTR_NODE_DESC:
		return node_description(request);
	case IB_SMP_ATTR_NODE_INFO:
		return node_info(request);
	case IB_SMP_ATTR_PORT_INFO:
		return port_info(request);
	case IB_SMP_ATTR_PKEY_TABLE:
		return pkey_table(request);
	case IB_SMP_ATTR_GUID_INFO:
		return guid_info(request);
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
		return sl2vl_table(request);
	case IB_SMP_ATTR_VL_ARB_TABLE:
		return vlarb_table(request);
	default:
		return BAD_ATTRIBUTE;
	}
}

static int answer(struct softib_adapter *adapter, const struct ib_smp *in, struct ib_smp *out)
{
	struct ib_port_info *port = &adapter->port;
	const struct request request = {
		.adapter = adapter,
		.modifier = be32_to_cpu(in->attr_mod),
		.wanted = in->method == IB_MGMT_METHOD_SET ? in->data : NULL,
		.reply = out->data,
		.knows_mkey = !port->mkey || in->mkey == port->mkey,
	};
	u16 status;

	if (request.wanted)
		sets++;
	if (!request.knows_mkey && (request.wanted || PORT_GET(port, PI_MKEY_PROTECTION) >= 2)) {
		be16_add_cpu(&port->mkey_violations, 1);
		return DROPPED;
	}

	*out = *in;
	memset(out->data, 0, sizeof(out->data));
	status = in->class_version == 1 ? serve(&request, in->attr_id) : BAD_VERSION;
	if (status && request.wanted) {
		refused_sets++;
		dev_warn(&adapter->ib.dev, "refused Set of attribute %#06x, modifier %#x, with status %#06x\n",
			 be16_to_cpu(in->attr_id), request.modifier, status);
	}
	out->method = IB_MGMT_METHOD_GET_RESP;
	out->status = cpu_to_be16(status);
	if (in->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		out->status |= IB_SMP_DIRECTION;
	return ANSWERED;
}

/* SMInfo belongs to the subnet manager, and responses to whoever asked. */
static bool is_for_agent(const struct ib_smp *smp)
{
	if (smp->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED && smp->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return false;
	if (smp->method != IB_MGMT_METHOD_GET && smp->method != IB_MGMT_METHOD_SET)
		return false;
	return smp->attr_id != IB_SMP_ATTR_SM_INFO;
}

/* The kernel offers every MAD here first. */
static int process_mad(struct ib_device *device, int mad_flags, u32 port, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
		       u16 *out_pkey_index)
{
	struct softib_adapter *adapter = to_adapter(device);
	unsigned long flags;
	int result;

	if (!is_for_agent((const struct ib_smp *)in))
		return PASSED_UP;
	spin_lock_irqsave(&softib_lock, flags);
	result = answer(adapter, (const struct ib_smp *)in, (struct ib_smp *)out);
	spin_unlock_irqrestore(&softib_lock, flags);
	softib_raise_events(adapter);
	softib_raise_events(adapter->peer);
	return result;
}

const struct ib_device_ops softib_sma_ops = {
	.process_mad = process_mad,
};
