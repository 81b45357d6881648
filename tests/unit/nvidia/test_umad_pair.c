/* The libibumad transport, with the library's calls replaced by a multi-plane adapter whose devices echo each MAD. */
#include <errno.h>
#include <infiniband/umad.h>
#include <unistd.h>

#include "controller/fabric/mad/umad.h"
#include "tests/support/test.h"

enum { GSI, OTHER_ADAPTER, PLANE_DOWN, PLANE_UP, PORT_COUNT };

static umad_port_t ports[PORT_COUNT] = {
	[GSI] = { "mlx5_0", 1, .phys_state = PHYSICAL_LINK_UP, .port_guid = 7 },
	[OTHER_ADAPTER] = { "smi1", 1, .phys_state = PHYSICAL_LINK_UP, .port_guid = 8 },
	[PLANE_DOWN] = { "smi0", 1, .phys_state = PHYSICAL_POLLING, .port_guid = 7 },
	[PLANE_UP] = { "smi0", 2, .phys_state = PHYSICAL_LINK_UP, .port_guid = 7 },
};
static int pipes[PORT_COUNT][2], open_ports, issm_port;

static int find(const char *name, int number)
{
	for (int port = 0; port < PORT_COUNT; port++)
		if (g_str_equal(ports[port].ca_name, name) && ports[port].portnum == number)
			return port;
	return -1;
}

int umad_init(void)
{
	ports[GSI].capmask = htobe32(CAP_SM_DISABLED);
	return 0;
}

int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
	*port = ports[find(ca_name, portnum)];
	return 0;
}

int umad_release_port(umad_port_t *port)
{
	return 0;
}

int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
	for (int port = 0; port < PLANE_UP; port++)
		g_strlcpy(cas[port], ports[port].ca_name, UMAD_CA_NAME_LEN);
	return PLANE_UP;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
	*ca = (umad_ca_t){ 0 };
	while (find(ca_name, ca->numports + 1) >= 0) {
		ca->numports++;
		ca->ports[ca->numports] = &ports[find(ca_name, ca->numports)];
	}
	return 0;
}

int umad_release_ca(umad_ca_t *ca)
{
	return 0;
}

int umad_open_port(const char *ca_name, int portnum)
{
	open_ports++;
	return pipe(pipes[find(ca_name, portnum)]) ? -EIO : find(ca_name, portnum);
}

int umad_close_port(int portid)
{
	open_ports--;
	return close(pipes[portid][0]) | close(pipes[portid][1]);
}

int umad_get_fd(int portid)
{
	return pipes[portid][0];
}

static bool takes(int port, int class)
{
	return port == ((class & 0x7f) == UMAD_CLASS_SUBN_LID_ROUTED ? PLANE_UP : GSI);
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
		  long method_mask[16 / sizeof(long)])
{
	return takes(portid, mgmt_class) ? mgmt_class : -EPERM;
}

int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
	issm_port = find(ca_name, portnum);
	g_strlcpy(path, "/dev/null", (size_t)max);
	return 0;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	return takes(portid, agentid) && write(pipes[portid][1], umad_get_mad(umad), MAD_SIZE) == MAD_SIZE ? 0 : -EIO;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
	assert_int_equal(read(pipes[portid][0], umad_get_mad(umad), MAD_SIZE), MAD_SIZE);
	field_set(umad_get_mad(umad), MAD_METHOD, UMAD_METHOD_GET_RESP);
	return 0;
}

static void use_pair(const char *device, unsigned port)
{
	static const uint8_t sent[] = { UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_CLASS_SUBN_ADM,
					UMAD_CLASS_PERF_MGMT };
	static const unsigned in_turns[] = { 0, 2, 1, 3 };
	struct transport *transport = umad_transport_open(device, port, NULL);
	struct mad_packet answer;

	assert_non_null(transport);
	assert_true(transport->ops->serve(transport, true, NULL));
	assert_int_equal(issm_port, PLANE_UP);
	for (size_t i = 0; i < G_N_ELEMENTS(sent); i++) {
		const uint8_t mad[MAD_SIZE] = { 1, sent[i], 1, UMAD_METHOD_GET };

		assert_true(transport->ops->send(transport, &(struct mad_packet){ .data = mad, .length = MAD_SIZE },
						 100, NULL));
	}
	for (size_t i = 0; i < G_N_ELEMENTS(sent); i++) {
		assert_int_equal(transport->ops->receive(transport, &answer, 0, NULL), TRANSPORT_PACKET);
		assert_int_equal(field_get(answer.data, MAD_CLASS), sent[in_turns[i]]);
	}
	assert_int_equal(transport->ops->receive(transport, &answer, 0, NULL), TRANSPORT_IDLE);
	transport_close(transport);
	assert_int_equal(open_ports, 0);
}

static void either_half_finds_the_other(void **state)
{
	use_pair("mlx5_0", 1);
	use_pair("smi0", 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(either_half_finds_the_other) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
