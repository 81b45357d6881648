// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registers the adapters and answers the kernel's questions about them. */
#include <linux/module.h>

#include "softib.h"

/* A locally administered EUI-64. Adapter n has node GUID base + 0x10 * (n + 1), and the next for its port. */
#define GUID_BASE 0x0200000000000100ULL

DEFINE_SPINLOCK(softib_lock);

static struct softib_adapter *adapters[2];

static int query_device(struct ib_device *device, struct ib_device_attr *attr, struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = device->node_guid,
		.max_qp = 1024,
		.max_qp_wr = SOFTIB_MAX_WR,
		.max_send_sge = SOFTIB_MAX_SGE,
		.max_recv_sge = SOFTIB_MAX_SGE,
		.max_cq = 1024,
		.max_cqe = 2 * SOFTIB_MAX_WR,
		.max_pd = 1024,
		.max_ah = INT_MAX,
		.max_mcast_grp = 1024,
		.max_pkeys = SOFTIB_PKEYS,
	};
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	const struct ib_port_info *info = &to_adapter(device)->port;
	unsigned long flags;

	spin_lock_irqsave(&softib_lock, flags);
	*attr = (struct ib_port_attr){
		.state = PORT_GET(info, PI_STATE),
		.phys_state = PORT_GET(info, PI_PHYS_STATE),
		.max_mtu = PORT_GET(info, PI_MTU_CAP),
		.active_mtu = PORT_GET(info, PI_NEIGHBOR_MTU),
		.max_msg_sz = SOFTIB_MAX_PAYLOAD,
		.gid_tbl_len = SOFTIB_GUIDS,
		.pkey_tbl_len = SOFTIB_PKEYS,
		.port_cap_flags = be32_to_cpu(info->cap_mask),
		.lid = be16_to_cpu(info->lid),
		.lmc = PORT_GET(info, PI_LMC),
		.sm_lid = be16_to_cpu(info->sm_lid),
		.sm_sl = PORT_GET(info, PI_SM_SL),
		.subnet_timeout = PORT_GET(info, PI_SUBNET_TIMEOUT),
		.max_vl_num = PORT_GET(info, PI_VL_CAP),
		.active_width = info->link_width_active,
		.active_speed = PORT_GET(info, PI_SPEED_ACTIVE),
	};
	spin_unlock_irqrestore(&softib_lock, flags);
	return 0;
}

/* This is how opening and closing the issm device reaches the IsSM bit. */
static int modify_port(struct ib_device *device, u32 port, int mask, struct ib_port_modify *change)
{
	struct ib_port_info *info = &to_adapter(device)->port;
	unsigned long flags;

	if (mask)
		return -EOPNOTSUPP;
	spin_lock_irqsave(&softib_lock, flags);
	info->cap_mask |= cpu_to_be32(change->set_port_cap_mask);
	info->cap_mask &= ~cpu_to_be32(change->clr_port_cap_mask);
	spin_unlock_irqrestore(&softib_lock, flags);
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *immutable)
{
	immutable->pkey_tbl_len = SOFTIB_PKEYS;
	immutable->gid_tbl_len = SOFTIB_GUIDS;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_gid(struct ib_device *device, u32 port, int index, union ib_gid *gid)
{
	struct softib_adapter *adapter = to_adapter(device);

	if (index < 0 || index >= SOFTIB_GUIDS)
		return -EINVAL;
	gid->global.subnet_prefix = READ_ONCE(adapter->port.gid_prefix);
	gid->global.interface_id = READ_ONCE(adapter->guids[index]);
	return 0;
}

static int query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	if (index >= SOFTIB_PKEYS)
		return -EINVAL;
	*pkey = be16_to_cpu(READ_ONCE(to_adapter(device)->pkeys[index]));
	return 0;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.query_device = query_device,
	.query_port = query_port,
	.modify_port = modify_port,
	.get_port_immutable = get_port_immutable,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
};

static struct softib_adapter *new_adapter(int number)
{
	struct softib_adapter *adapter = ib_alloc_device(softib_adapter, ib);
	u64 guid = GUID_BASE + 0x10 * (number + 1);

	if (!adapter)
		return NULL;
	INIT_LIST_HEAD(&adapter->qps);
	INIT_LIST_HEAD(&adapter->attachments);
	adapter->next_qpn = 0x100 * (number + 1);
	adapter->guids[0] = cpu_to_be64(guid + 1);
	adapter->pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	softib_port_init(adapter);

	adapter->ib.node_type = RDMA_NODE_IB_CA;
	adapter->ib.node_guid = cpu_to_be64(guid);
	adapter->ib.phys_port_cnt = 1;
	adapter->ib.num_comp_vectors = 1;
	snprintf(adapter->ib.node_desc, sizeof(adapter->ib.node_desc), "host%d softib%d", number, number);
	ib_set_device_ops(&adapter->ib, &device_ops);
	ib_set_device_ops(&adapter->ib, &softib_queue_ops);
	ib_set_device_ops(&adapter->ib, &softib_sma_ops);
	ib_set_device_ops(&adapter->ib, &softib_wire_ops);
	return adapter;
}

static void free_adapters(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(adapters); i++)
		if (adapters[i])
			ib_dealloc_device(&adapters[i]->ib);
}

static int __init softib_init(void)
{
	int error = -ENOMEM;

	adapters[0] = new_adapter(0);
	adapters[1] = new_adapter(1);
	if (!adapters[0] || !adapters[1])
		goto free;
	adapters[0]->peer = adapters[1];
	adapters[1]->peer = adapters[0];

	/* With no DMA device, the addresses in work requests are kernel virtual ones. */
	error = ib_register_device(&adapters[0]->ib, "softib0", NULL);
	if (error)
		goto free;
	error = ib_register_device(&adapters[1]->ib, "softib1", NULL);
	if (!error)
		return 0;
	ib_unregister_device(&adapters[0]->ib);
free:
	free_adapters();
	return error;
}

static void __exit softib_exit(void)
{
	ib_unregister_device(&adapters[1]->ib);
	ib_unregister_device(&adapters[0]->ib);
	free_adapters();
}

module_init(softib_init);
module_exit(softib_exit);
MODULE_DESCRIPTION("Two software InfiniBand adapters, back to back, for testing subnet managers");
MODULE_LICENSE("Dual BSD/GPL");
