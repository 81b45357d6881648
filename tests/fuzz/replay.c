/* Runs a fuzz target over its stored seeds, so that the targets are built and exercised without a fuzzer. */
#include <glib.h>
#include <stdint.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv)
{
	g_autoptr(GDir) directory = argc == 2 ? g_dir_open(argv[1], 0, NULL) : NULL;
	unsigned count = 0;

	for (const char *name; directory && (name = g_dir_read_name(directory)); count++) {
		g_autofree char *path = g_build_filename(argv[1], name, NULL);
		g_autofree char *seed = NULL;
		gsize size = 0;

		if (!g_file_get_contents(path, &seed, &size, NULL))
			return 1;
		LLVMFuzzerTestOneInput((const uint8_t *)seed, size);
	}
	printf("replayed %u seeds\n", count);
	return count == 0;
}
