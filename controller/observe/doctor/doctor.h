/* Why fabctl cannot work here, or should not yet, and what to do about it. It sends no Set and never claims IsSM. */
#pragma once

#include <jansson.h>

#include "policies/cabling/identity.h"
#include "schema/state/keyring.h"

struct checkup {
	enum severity severity; /* info: all is well */
	const char *check;      /* scripts rely on these names */
	const char *message;
	const char *remedy; /* or NULL */
};

struct diagnosis {
	struct arena *arena;
	VEC(struct checkup) checkups;
};

struct diagnosis diagnosis_new(void);
void diagnosis_clear(struct diagnosis *diagnosis);
typedef struct diagnosis diagnosis_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(diagnosis_t, diagnosis_clear)

/* Copies the remedy, which may be NULL. Returns false for an error, so that a check can end with it. */
bool diagnosis_add(struct diagnosis *diagnosis, enum severity severity, const char *check, const char *remedy,
		   const char *format, ...) G_GNUC_PRINTF(5, 6);
size_t diagnosis_count(const struct diagnosis *diagnosis, enum severity severity);
void diagnosis_render_text(const struct diagnosis *diagnosis, bool colour, GString *out);
json_t *diagnosis_to_json(const struct diagnosis *diagnosis);

/* What the kernel says of this machine, and of the port that -C and -P choose. */
struct machine {
	bool has_devices, has_umad_module, is_chosen; /* is_chosen: -C or -P was given */
	bool has_port;                                /* if not, the rest is unknown */
	char port_name[64];
	bool is_ethernet, is_manager;
	unsigned state, physical_state;
	int open_error; /* an errno, or 0 if its umad device opens */
	int issm_error; /* likewise, as far as can be told without opening it */
};

struct machine machine_examine(const char *device, unsigned number);
/* False if no fabric can be reached from here. `daemon_runs`: a fabctl is listening in the state directory. */
bool diagnose_machine(struct diagnosis *diagnosis, const struct machine *machine, bool daemon_runs);
/* Needs the managers. */
void diagnose_fabric(struct diagnosis *diagnosis, const struct scope *scope, const struct keyring *keyring,
		     bool daemon_runs);
