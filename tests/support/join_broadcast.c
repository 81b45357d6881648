/* Joins the local port to IPoIB's broadcast group in the default partition, as a host's kernel would. */
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <string.h>

enum { BY_MGID = 1 << 0, BY_PORT_GID = 1 << 1, BY_PKEY = 1 << 7, BY_JOIN_STATE = 1 << 16, TIMEOUT_MS = 10000 };

int main(void)
{
	uint8_t group[16] = { 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff };
	uint8_t record[IB_MAD_SIZE] = { 0 }, gid[16] = { 0xfe, 0x80 };
	int classes[] = { IB_SA_CLASS };
	struct ibmad_port *port = mad_rpc_open_port(NULL, 0, classes, 1);
	umad_port_t local;

	if (!port || umad_get_port(NULL, 0, &local) < 0)
		return 1;
	ib_portid_t manager = { .lid = (int)local.sm_lid };
	ib_sa_call_t call = { .attrid = IB_SA_ATTR_MCRECORD,
			      .method = IB_MAD_METHOD_SET,
			      .mask = BY_MGID | BY_PORT_GID | BY_PKEY | BY_JOIN_STATE };

	memcpy(gid + 8, &local.port_guid, sizeof local.port_guid);
	mad_set_array(record, 0, IB_SA_MCM_MGID_F, group);
	mad_set_array(record, 0, IB_SA_MCM_PORTGID_F, gid);
	mad_set_field(record, 0, IB_SA_MCM_PKEY_F, 0xffff);
	mad_set_field(record, 0, IB_SA_MCM_JOIN_STATE_F, 1);
	return !sa_rpc_call(port, record, &manager, &call, TIMEOUT_MS);
}
