/* The files of the tools around a cluster. Each appends to `out`, and logs what it must leave out. */
#pragma once

#include <inttypes.h>

#include "policies/cabling/identity.h"

#define EXPORT_HEADING "# Written by fabctl from fabric.yaml. Edit that file, not this one.\n"

struct export
{
	struct scope scope; /* its fabric and identity are NULL where the file alone suffices */
	const struct memory *memory;
	bool real_guids;               /* the fabric is not made up from the file */
	const char *partition, *class; /* for export_env(); or NULL */
	const char *directory;         /* where OpenSM will find its files */
};

typedef bool exporter(const struct export *export, GString *out, GError **error);

exporter export_opensm_conf, export_opensm_partitions, export_opensm_policy, export_opensm_roots, export_opensm_lids;
exporter export_topoconfig, export_name_map, export_ibsim, export_dot, export_cabling, export_slurm, export_env;

/* Appends the settings of an earlier opensm.conf that export_opensm_conf() never writes, such as keys. */
void export_opensm_keep_settings(const char *before, GString *out);

/* Writes each member once, as partitions.conf spells it: a port GUID, or a keyword such as ALL_CAS. */
typedef void member_writer(GString *out, const char *member);
bool export_opensm_members(const struct export *export, const struct selectors *selectors, member_writer *write,
			   GString *out, GError **error);
/* Whether some port of a partition or a rule is given otherwise than by keyword or GUID. */
bool export_opensm_needs_fabric(const struct spec *spec);

/* The fabric's nodes in the natural order of their names, less aggregation nodes. Ends with NONE; g_free() it. */
uint32_t *export_nodes_by_name(const struct scope *scope);
