/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Two single-port InfiniBand adapters in software, cabled back to back. For tests only. */
#ifndef SOFTIB_H
#define SOFTIB_H

#include <linux/bitfield.h>
#include <linux/interrupt.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#define SOFTIB_PORT 1
#define SOFTIB_PKEYS 64
#define SOFTIB_GUIDS 16
#define SOFTIB_VLARB_ENTRIES 8
#define SOFTIB_MAX_SGE 4
#define SOFTIB_MAX_WR 8192
#define SOFTIB_MAX_PAYLOAD 4096

/* The fields that share a byte of struct ib_port_info, as arguments for PORT_GET and PORT_PUT. */
#define PI_SPEED_SUPPORTED linkspeed_portstate, 0xf0
#define PI_STATE linkspeed_portstate, 0x0f
#define PI_PHYS_STATE portphysstate_linkdown, 0xf0
#define PI_DOWN_DEFAULT portphysstate_linkdown, 0x0f
#define PI_MKEY_PROTECTION mkeyprot_resv_lmc, 0xc0
#define PI_LMC mkeyprot_resv_lmc, 0x07
#define PI_SPEED_ACTIVE linkspeedactive_enabled, 0xf0
#define PI_SPEED_ENABLED linkspeedactive_enabled, 0x0f
#define PI_NEIGHBOR_MTU neighbormtu_mastersmsl, 0xf0
#define PI_SM_SL neighbormtu_mastersmsl, 0x0f
#define PI_VL_CAP vlcap_inittype, 0xf0
#define PI_MTU_CAP inittypereply_mtucap, 0x0f
#define PI_OPERATIONAL_VLS operationalvl_pei_peo_fpi_fpo, 0xf0
#define PI_REREGISTER clientrereg_resv_subnetto, 0x80
#define PI_SUBNET_TIMEOUT clientrereg_resv_subnetto, 0x1f

#define PORT_GET_BITS(info, byte, mask) u8_get_bits((info)->byte, mask)
#define PORT_PUT_BITS(info, value, byte, mask) u8p_replace_bits(&(info)->byte, value, mask)
#define PORT_GET(info, ...) PORT_GET_BITS(info, __VA_ARGS__)
#define PORT_PUT(info, field, value) PORT_PUT_BITS(info, value, field)

struct softib_adapter {
	struct ib_device ib;
	struct softib_adapter *peer;
	struct list_head qps;
	struct list_head attachments;
	u32 next_qpn;
	unsigned long events; /* BIT(enum ib_event_type), until softib_raise_events() */

	/* What the subnet manager sees, in wire format. */
	struct ib_port_info port;
	__be16 pkeys[SOFTIB_PKEYS];
	__be64 guids[SOFTIB_GUIDS];
	u8 sl2vl[8];
	u8 vlarb_low[2 * SOFTIB_VLARB_ENTRIES];
	u8 vlarb_high[2 * SOFTIB_VLARB_ENTRIES];
};

struct softib_pd {
	struct ib_pd ib;
};

struct softib_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

struct softib_cq {
	struct ib_cq ib;
	struct tasklet_struct interrupt;
	bool armed;
	struct ib_wc *ring;
	u32 size, first, count;
};

struct softib_receive {
	u64 wr_id;
	int num_sge;
	struct ib_sge sge[SOFTIB_MAX_SGE];
};

struct softib_qp {
	struct ib_qp ib;
	struct list_head link;
	enum ib_qp_state state;
	u32 qkey;
	u16 pkey_index;
	bool signal_all;
	struct softib_receive *ring;
	u32 size, first, count;
};

/* A queue pair's membership of a multicast group. */
struct softib_attachment {
	struct list_head link;
	struct softib_qp *qp;
	union ib_gid mgid;
	u16 mlid;
};

#define to_adapter(device) container_of(device, struct softib_adapter, ib)
#define to_ah(ah) container_of(ah, struct softib_ah, ib)
#define to_cq(cq) container_of(cq, struct softib_cq, ib)
#define to_qp(qp) container_of(qp, struct softib_qp, ib)

/* Guards both adapters and all their queues, so a packet is sent and received in one step. */
extern spinlock_t softib_lock;

/* port.c. Setting needs the lock held; raising events needs it released. */
void softib_port_init(struct softib_adapter *adapter);
bool softib_port_set(struct softib_adapter *adapter, const struct ib_port_info *wanted);
void softib_raise_events(struct softib_adapter *adapter);

/* queues.c. The two helpers need the lock held. */
extern const struct ib_device_ops softib_queue_ops;
void softib_complete(struct ib_cq *cq, const struct ib_wc *wc);
struct softib_receive *softib_take_receive(struct softib_qp *qp);

/* sma.c */
extern const struct ib_device_ops softib_sma_ops;

/* wire.c */
extern const struct ib_device_ops softib_wire_ops;

#endif
