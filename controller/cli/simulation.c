#include "controller/cli/simulation.h"

#include "controller/fabric/sim/declared.h"
#include "schema/base/file.h"

bool simulation_is_declared(const struct options *options)
{
	return options->sim && g_str_equal(options->sim, "declared");
}

bool simulation_load(const struct options *options, const struct spec *spec, struct snapshot *snapshot, GError **error)
{
	if (!simulation_is_declared(options))
		return snapshot_load(options->sim, snapshot, error);
	snapshot->fabric = declared_fabric(spec, error);
	return snapshot->fabric != NULL;
}

struct sim *simulation_start(const struct options *options, struct fabric *fabric, enum sim_clock clock)
{
	struct sim *sim = sim_new(fabric, clock);

	sim_set_faults(sim,
		       &(struct sim_faults){ .seed = (uint32_t)options->sim_seed, .loss = options->sim_loss / 100 });
	return sim;
}

bool simulation_save(const struct options *options, struct sim *sim, const struct memory *memory, GError **error)
{
	if (!options->sim_save)
		return true;
	g_autoptr(GBytes) bytes = snapshot_encode(sim_fabric(sim), memory, g_get_real_time() / G_USEC_PER_SEC);

	return file_write(options->sim_save, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0666, error);
}
