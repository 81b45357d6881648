/* Shell settings that put a job's traffic in a partition and a class. */
#include "controller/convert/export.h"
#include "policies/qos_lanes.h"
#include "schema/base/log.h"

static const struct spec_partition *choose_partition(const struct spec *spec, const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	vec_each(partition, &spec->partitions) {
		if (!name || g_str_equal(partition->name, name))
			return partition;
		g_string_append_printf(names, " %s", partition->name);
	}
	error_set(error, "--partition %s: the file has none of that name; it has:%s", name, names->str);
	return NULL;
}

static bool choose_sl(const struct spec *spec, const char *name, unsigned *sl, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	vec_each(class, &spec->qos.classes) {
		if (g_str_equal(class->name, name)) {
			*sl = class->sl;
			return true;
		}
		g_string_append_printf(names, " %s", class->name);
	}
	return error_set(error, "--class %s: the file has none of that name; it has:%s", name,
			 names->len ? names->str : " none");
}

bool export_env(const struct export *export, GString *out, GError **error)
{
	const struct spec *spec = export->scope.spec;
	const struct spec_partition *partition = choose_partition(spec, export->partition, error);
	unsigned sl = partition ? partition->settings.sl : 0;

	if (!partition || (export->class && !choose_sl(spec, export->class, &sl, error)))
		return false;
	if (qos_grants_lanes(spec) && spec->routing.vls != 1 && spec->routing.engine != ENGINE_DRAGONFLY)
		log_warning("%sthe engine `%s` may give each path its own SL, which jobs must ask the SA for",
			    spec->routing.engine == ENGINE_AUTO ? "unless the fabric is a tree, " : "",
			    engine_name(spec->routing.engine));
	g_string_append_printf(out, "# Partition %s (0x%04x), SL %u\nexport NCCL_IB_SL=%u\n", partition->name,
			       partition->pkey, sl, sl);
	if (partition->index0)
		g_string_append(out, "export NCCL_IB_PKEY=0\n");
	else if (partition->pkey != PKEY_DEFAULT)
		log_warning("NCCL takes a P_Key's index, which may differ between hosts; give `%s` index0: true",
			    partition->name);
	g_string_append_printf(out, "export NVSHMEM_IB_SL=%u\nexport UCX_IB_SL=%u\nexport UCX_IB_PKEY=0x%04x\n", sl, sl,
			       partition->pkey);
	g_string_append_printf(
		out, "export OMPI_MCA_btl_openib_ib_service_level=%u\nexport OMPI_MCA_btl_openib_pkey=0x%04x\n", sl,
		partition->pkey);
	return true;
}
