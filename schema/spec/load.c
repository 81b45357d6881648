#include "schema/spec/load.h"

#include "schema/spec/defaults.h"

struct spec *spec_default(void)
{
	struct spec *spec = spec_new();
	struct spec_partition partition = implied_partition(spec->arena, true);

	spec->partitions.items = arena_copy(spec->arena, &partition, sizeof partition);
	spec->partitions.count = 1;
	idmap_put(&spec->partition_by_pkey, PKEY_DEFAULT, 0);
	return spec;
}
