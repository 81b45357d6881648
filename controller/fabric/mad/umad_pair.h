/* A multi-plane adapter has QP0 and QP1 on two devices, whose ports have one GUID. That for QP1 has IsSMdisabled. */
#pragma once

#include <infiniband/umad.h>
#include <stdbool.h>

struct local_port {
	char device[UMAD_CA_NAME_LEN];
	int number;
};

struct port_pair {
	struct local_port smi, gsi; /* for QP0 and QP1 */
	bool is_split;              /* else they are the same */
};

/* From either half, or from an ordinary port. Of several planes it takes the first whose link is up. */
struct port_pair port_pair_find(const umad_port_t *chosen);
