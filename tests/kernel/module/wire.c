// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Carries a datagram from a send queue to receive queues, through the checks that a port makes. */
#include <linux/slab.h>

#include "softib.h"

#define PERMISSIVE_LID 0xffff
#define PKEY_FULL 0x8000
#define PKEY_NUMBER 0x7fff
#define QKEY_FROM_QP 0x80000000
#define GRH_NEXT_HEADER 0x1b

struct packet {
	struct softib_qp *sender;
	u16 slid, dlid, pkey;
	u8 sl;
	u32 qpn, qkey;
	bool has_grh;
	u32 length; /* of the payload */
	/* As a receive buffer holds them. The room for the GRH is there even without one. */
	struct {
		struct ib_grh grh;
		u8 payload[SOFTIB_MAX_PAYLOAD];
	} bytes;
};

static bool is_smp(const struct packet *packet)
{
	return packet->sender->ib.qp_type == IB_QPT_SMI;
}

static u16 path_bits(const struct softib_adapter *adapter, u16 lid)
{
	return lid & (BIT(PORT_GET(&adapter->port, PI_LMC)) - 1);
}

static bool has_lid(const struct softib_adapter *adapter, u16 lid)
{
	return lid && lid - path_bits(adapter, lid) == be16_to_cpu(adapter->port.lid);
}

static bool pkeys_match(u16 a, u16 b)
{
	return (a & PKEY_NUMBER) && (a & PKEY_NUMBER) == (b & PKEY_NUMBER) && ((a | b) & PKEY_FULL);
}

/* The index of the P_Key that admits a packet, or -1. QP1 takes any in the table, other QPs only their own. */
static int admitting_pkey(const struct softib_qp *qp, u16 pkey)
{
	const __be16 *table = to_adapter(qp->ib.device)->pkeys;
	int i;

	for (i = 0; i < SOFTIB_PKEYS; i++)
		if ((qp->ib.qp_type == IB_QPT_GSI || i == qp->pkey_index) && pkeys_match(be16_to_cpu(table[i]), pkey))
			return i;
	return -1;
}

static bool scatter(const struct softib_receive *receive, const void *bytes, u32 length)
{
	int i;

	for (i = 0; i < receive->num_sge; i++) {
		u32 part = min(length, receive->sge[i].length);

		memcpy((void *)(uintptr_t)receive->sge[i].addr, bytes, part);
		bytes += part;
		length -= part;
	}
	return !length;
}

static void deliver_to_qp(struct softib_qp *qp, const struct packet *packet)
{
	struct softib_adapter *adapter = to_adapter(qp->ib.device);
	int pkey_index = is_smp(packet) ? 0 : admitting_pkey(qp, packet->pkey);
	struct softib_receive *receive;
	struct ib_wc wc = {
		.qp = &qp->ib,
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(struct ib_grh) + packet->length,
		.wc_flags = packet->has_grh ? IB_WC_GRH : 0,
		.src_qp = packet->sender->ib.qp_num,
		.slid = packet->slid,
		.sl = packet->sl,
		.dlid_path_bits = has_lid(adapter, packet->dlid) ? path_bits(adapter, packet->dlid) : 0,
		.pkey_index = pkey_index,
		.port_num = SOFTIB_PORT,
	};

	if (qp->state != IB_QPS_RTR && qp->state != IB_QPS_RTS)
		return;
	if (is_smp(packet) != (qp->ib.qp_type == IB_QPT_SMI))
		return;
	if (pkey_index < 0) {
		be16_add_cpu(&adapter->port.pkey_violations, 1);
		return;
	}
	if (!is_smp(packet) && packet->qkey != qp->qkey) {
		be16_add_cpu(&adapter->port.qkey_violations, 1);
		return;
	}
	receive = softib_take_receive(qp);
	if (!receive)
		return;
	wc.wr_id = receive->wr_id;
	wc.status = scatter(receive, &packet->bytes, wc.byte_len) ? IB_WC_SUCCESS : IB_WC_LOC_LEN_ERR;
	softib_complete(qp->ib.recv_cq, &wc);
}

static bool is_group(const struct softib_attachment *attachment, const union ib_gid *mgid, u16 mlid)
{
	return attachment->mlid == mlid && !memcmp(&attachment->mgid, mgid, sizeof(*mgid));
}

static void deliver_to_port(struct softib_adapter *adapter, const struct packet *packet)
{
	struct softib_attachment *attachment;
	struct softib_qp *qp;

	if (packet->qpn == IB_MULTICAST_QPN) {
		list_for_each_entry(attachment, &adapter->attachments,
				    link) if (packet->has_grh &&
					      is_group(attachment, &packet->bytes.grh.dgid, packet->dlid))
			deliver_to_qp(attachment->qp, packet);
	} else if (has_lid(adapter, packet->dlid) || (is_smp(packet) && packet->dlid == PERMISSIVE_LID)) {
		list_for_each_entry(qp, &adapter->qps, link) if (qp->ib.qp_num == packet->qpn)
			deliver_to_qp(qp, packet);
	}
}

static bool has_data_lane(const struct softib_adapter *adapter, u8 sl)
{
	u8 pair = adapter->sl2vl[sl / 2];
	u8 vl = sl % 2 ? pair & 0x0f : pair >> 4;

	return vl < BIT(PORT_GET(&adapter->port, PI_OPERATIONAL_VLS) - 1);
}

static bool may_cross_link(const struct softib_adapter *from, const struct packet *packet)
{
	if (is_smp(packet))
		return PORT_GET(&from->port, PI_STATE) >= IB_PORT_INIT;
	return PORT_GET(&from->port, PI_STATE) == IB_PORT_ACTIVE && has_data_lane(from, packet->sl) &&
	       packet->length <= ib_mtu_enum_to_int(PORT_GET(&from->port, PI_NEIGHBOR_MTU));
}

static void transmit(struct softib_adapter *from, const struct packet *packet)
{
	bool loops_back = has_lid(from, packet->dlid);

	if (loops_back || packet->qpn == IB_MULTICAST_QPN)
		deliver_to_port(from, packet);
	if (!loops_back && may_cross_link(from, packet))
		deliver_to_port(from->peer, packet);
}

static bool gather(struct packet *packet, const struct ib_send_wr *wr)
{
	int i;

	packet->length = 0;
	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > SOFTIB_MAX_PAYLOAD - packet->length)
			return false;
		memcpy(packet->bytes.payload + packet->length, (void *)(uintptr_t)sge->addr, sge->length);
		packet->length += sge->length;
	}
	return true;
}

static struct ib_grh make_grh(const struct softib_adapter *adapter, const struct ib_global_route *route)
{
	return (struct ib_grh){
		.version_tclass_flow = cpu_to_be32(6 << 28 | route->traffic_class << 20 | route->flow_label),
		.next_hdr = GRH_NEXT_HEADER,
		.hop_limit = route->hop_limit,
		.sgid.global = { adapter->port.gid_prefix, adapter->guids[route->sgid_index] },
		.dgid = route->dgid,
	};
}

static void address(struct packet *packet, struct softib_qp *qp, const struct ib_ud_wr *wr)
{
	const struct softib_adapter *adapter = to_adapter(qp->ib.device);
	const struct rdma_ah_attr *ah = &to_ah(wr->ah)->attr;
	u16 pkey_index = qp->ib.qp_type == IB_QPT_GSI ? wr->pkey_index : qp->pkey_index;

	packet->sender = qp;
	packet->dlid = rdma_ah_get_dlid(ah);
	packet->slid = be16_to_cpu(adapter->port.lid) | path_bits(adapter, rdma_ah_get_path_bits(ah));
	if (is_smp(packet) && packet->dlid == PERMISSIVE_LID)
		packet->slid = PERMISSIVE_LID;
	packet->sl = rdma_ah_get_sl(ah) & 0x0f;
	packet->qpn = wr->remote_qpn;
	packet->qkey = wr->remote_qkey & QKEY_FROM_QP || qp->ib.qp_type == IB_QPT_GSI ? qp->qkey : wr->remote_qkey;
	packet->pkey = pkey_index < SOFTIB_PKEYS ? be16_to_cpu(adapter->pkeys[pkey_index]) : 0;
	packet->has_grh = rdma_ah_get_ah_flags(ah) & IB_AH_GRH;
	packet->bytes.grh = packet->has_grh ? make_grh(adapter, rdma_ah_read_grh(ah)) : (struct ib_grh){};
}

/* A datagram that nobody receives still completes successfully. */
static int send_one(struct softib_qp *qp, const struct ib_send_wr *wr)
{
	static struct packet packet; /* too big for the stack; guarded by the lock */
	struct ib_wc wc = { .wr_id = wr->wr_id, .qp = &qp->ib, .opcode = IB_WC_SEND };

	if (wr->opcode != IB_WR_SEND || qp->state < IB_QPS_RTS)
		return -EINVAL;
	if (qp->state == IB_QPS_ERR) {
		wc.status = IB_WC_WR_FLUSH_ERR;
	} else if (!gather(&packet, wr)) {
		wc.status = IB_WC_LOC_LEN_ERR;
	} else {
		address(&packet, qp, ud_wr(wr));
		transmit(to_adapter(qp->ib.device), &packet);
	}
	if (wc.status || qp->signal_all || (wr->send_flags & IB_SEND_SIGNALED))
		softib_complete(qp->ib.send_cq, &wc);
	return 0;
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad_wr)
{
	unsigned long flags;
	int error = 0;

	spin_lock_irqsave(&softib_lock, flags);
	for (; wr && !error; wr = wr->next) {
		error = send_one(to_qp(qp), wr);
		if (error)
			*bad_wr = wr;
	}
	spin_unlock_irqrestore(&softib_lock, flags);
	return error;
}

static struct softib_attachment *find_attachment(struct ib_qp *qp, const union ib_gid *mgid, u16 mlid)
{
	struct softib_attachment *attachment;

	list_for_each_entry(attachment, &to_adapter(qp->device)->attachments,
			    link) if (attachment->qp == to_qp(qp) &&
				      is_group(attachment, mgid, mlid)) return attachment;
	return NULL;
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *mgid, u16 mlid)
{
	struct softib_attachment *attachment = kmalloc(sizeof(*attachment), GFP_KERNEL);
	unsigned long flags;

	if (!attachment)
		return -ENOMEM;
	*attachment = (struct softib_attachment){ .qp = to_qp(qp), .mgid = *mgid, .mlid = mlid };
	spin_lock_irqsave(&softib_lock, flags);
	if (find_attachment(qp, mgid, mlid))
		kfree(attachment);
	else
		list_add(&attachment->link, &to_adapter(qp->device)->attachments);
	spin_unlock_irqrestore(&softib_lock, flags);
	return 0;
}

static int detach_mcast(struct ib_qp *qp, union ib_gid *mgid, u16 mlid)
{
	struct softib_attachment *attachment;
	unsigned long flags;
	int error = -EINVAL;

	spin_lock_irqsave(&softib_lock, flags);
	attachment = find_attachment(qp, mgid, mlid);
	if (attachment) {
		list_del(&attachment->link);
		kfree(attachment);
		error = 0;
	}
	spin_unlock_irqrestore(&softib_lock, flags);
	return error;
}

const struct ib_device_ops softib_wire_ops = {
	.post_send = post_send,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
};
