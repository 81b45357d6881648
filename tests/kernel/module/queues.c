// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs objects that the MAD layer and IPoIB need: datagram queue pairs and what goes with them. */
#include <linux/slab.h>
#include <linux/version.h>

#include "softib.h"

static int keep_no_pd_state(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	struct ib_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	return mr ? mr : ERR_PTR(-ENOMEM);
}

/* The kernel keeps its own clients away from a device that lacks this verb. */
static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address, int access,
				 struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	kfree(mr);
	return 0;
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	to_ah(ah)->attr = *init->ah_attr;
	return 0;
}

/* The MAD layer matches LID-routed responses to requests with this. */
static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = to_ah(ah)->attr;
	return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}

/* Consumers hold their own locks while they post, so their handlers run later, as after an interrupt. */
static void interrupt(struct tasklet_struct *tasklet)
{
	struct softib_cq *cq = container_of(tasklet, struct softib_cq, interrupt);

	cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr, struct uverbs_attr_bundle *user)
#else
static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr, struct ib_udata *user)
#endif
{
	struct softib_cq *cq = to_cq(ibcq);

	cq->ring = kvcalloc(attr->cqe, sizeof(*cq->ring), GFP_KERNEL);
	if (!cq->ring)
		return -ENOMEM;
	cq->size = attr->cqe;
	ibcq->cqe = attr->cqe;
	tasklet_setup(&cq->interrupt, interrupt);
	return 0;
}

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	tasklet_kill(&to_cq(ibcq)->interrupt);
	kvfree(to_cq(ibcq)->ring);
	return 0;
}

void softib_complete(struct ib_cq *ibcq, const struct ib_wc *wc)
{
	struct softib_cq *cq = to_cq(ibcq);

	if (WARN_ON_ONCE(cq->count == cq->size))
		return;
	cq->ring[(cq->first + cq->count++) % cq->size] = *wc;
	if (cq->armed) {
		cq->armed = false;
		tasklet_schedule(&cq->interrupt);
	}
}

static int poll_cq(struct ib_cq *ibcq, int wanted, struct ib_wc *wc)
{
	struct softib_cq *cq = to_cq(ibcq);
	unsigned long flags;
	int taken;

	spin_lock_irqsave(&softib_lock, flags);
	for (taken = 0; taken < wanted && cq->count; taken++) {
		wc[taken] = cq->ring[cq->first];
		cq->first = (cq->first + 1) % cq->size;
		cq->count--;
	}
	spin_unlock_irqrestore(&softib_lock, flags);
	return taken;
}

static int req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags how)
{
	struct softib_cq *cq = to_cq(ibcq);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&softib_lock, flags);
	cq->armed = true;
	missed = (how & IB_CQ_REPORT_MISSED_EVENTS) && cq->count;
	spin_unlock_irqrestore(&softib_lock, flags);
	return missed;
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct softib_adapter *adapter = to_adapter(ibqp->device);
	struct softib_qp *qp = to_qp(ibqp);
	enum ib_qp_type type = init->qp_type;
	unsigned long flags;

	if ((type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD) || init->create_flags)
		return -EOPNOTSUPP;
	if (init->cap.max_recv_wr > SOFTIB_MAX_WR || init->cap.max_recv_sge > SOFTIB_MAX_SGE)
		return -EINVAL;
	qp->size = init->cap.max_recv_wr;
	qp->ring = kvcalloc(qp->size, sizeof(*qp->ring), GFP_KERNEL);
	if (!qp->ring)
		return -ENOMEM;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;

	spin_lock_irqsave(&softib_lock, flags);
	if (type == IB_QPT_UD)
		ibqp->qp_num = adapter->next_qpn++;
	else
		ibqp->qp_num = type == IB_QPT_GSI ? 1 : 0;
	list_add_tail(&qp->link, &adapter->qps);
	spin_unlock_irqrestore(&softib_lock, flags);
	return 0;
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct softib_qp *qp = to_qp(ibqp);
	unsigned long flags;

	spin_lock_irqsave(&softib_lock, flags);
	list_del(&qp->link);
	spin_unlock_irqrestore(&softib_lock, flags);
	kvfree(qp->ring);
	return 0;
}

/* The result is good for as long as the lock stays held. */
struct softib_receive *softib_take_receive(struct softib_qp *qp)
{
	struct softib_receive *receive = &qp->ring[qp->first];

	if (!qp->count)
		return NULL;
	qp->first = (qp->first + 1) % qp->size;
	qp->count--;
	return receive;
}

static void flush_receives(struct softib_qp *qp)
{
	struct ib_wc wc = { .qp = &qp->ib, .opcode = IB_WC_RECV, .status = IB_WC_WR_FLUSH_ERR };
	struct softib_receive *receive;

	while ((receive = softib_take_receive(qp))) {
		wc.wr_id = receive->wr_id;
		softib_complete(qp->ib.recv_cq, &wc);
	}
}

static int modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct softib_qp *qp = to_qp(ibqp);
	unsigned long flags;

	if ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index >= SOFTIB_PKEYS)
		return -EINVAL;
	spin_lock_irqsave(&softib_lock, flags);
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_STATE)
		qp->state = attr->qp_state;
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
	else if (qp->state == IB_QPS_RESET)
		qp->count = 0;
	spin_unlock_irqrestore(&softib_lock, flags);
	return 0;
}

static int enqueue_receive(struct softib_qp *qp, const struct ib_recv_wr *wr)
{
	struct softib_receive *receive;

	if (qp->state == IB_QPS_RESET || wr->num_sge > SOFTIB_MAX_SGE)
		return -EINVAL;
	if (qp->count == qp->size)
		return -ENOMEM;
	receive = &qp->ring[(qp->first + qp->count++) % qp->size];
	receive->wr_id = wr->wr_id;
	receive->num_sge = wr->num_sge;
	memcpy(receive->sge, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
	return 0;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad_wr)
{
	struct softib_qp *qp = to_qp(ibqp);
	unsigned long flags;
	int error = 0;

	spin_lock_irqsave(&softib_lock, flags);
	for (; wr && !error; wr = wr->next) {
		error = enqueue_receive(qp, wr);
		if (error)
			*bad_wr = wr;
	}
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
	spin_unlock_irqrestore(&softib_lock, flags);
	return error;
}

const struct ib_device_ops softib_queue_ops = {
	.alloc_pd = keep_no_pd_state,
	.dealloc_pd = keep_no_pd_state,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.modify_qp = modify_qp,
	.post_recv = post_recv,
	INIT_RDMA_OBJ_SIZE(ib_pd, softib_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ah, softib_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, softib_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, softib_qp, ib),
};
