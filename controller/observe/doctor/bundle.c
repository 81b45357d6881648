#include "controller/observe/doctor/bundle.h"

#include <ftw.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "schema/base/file.h"

#define TOP "fabctl-bundle"

enum { OPEN_DIRECTORIES = 16 };

struct bundle {
	struct arena *arena;
	char *directory;
	GError *failure; /* the first */
};

struct bundle *bundle_new(GError **error)
{
	char *directory = g_dir_make_tmp("fabctl-bundle-XXXXXX", error);

	return directory ? g_memdup2(&(struct bundle){ arena_new(), directory, NULL }, sizeof(struct bundle)) : NULL;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int type G_GNUC_UNUSED,
			struct FTW *walk G_GNUC_UNUSED)
{
	return remove(path);
}

void bundle_free(struct bundle *bundle)
{
	if (!bundle)
		return;
	nftw(bundle->directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
	g_clear_error(&bundle->failure);
	g_free(bundle->directory);
	arena_free(bundle->arena);
	g_free(bundle);
}

const char *bundle_path(struct bundle *bundle, const char *name)
{
	const char *path = arena_printf(bundle->arena, "%s/" TOP "/%s", bundle->directory, name);
	g_autofree char *parent = g_path_get_dirname(path);

	g_mkdir_with_parents(parent, 0777);
	return path;
}

void bundle_add(struct bundle *bundle, const char *name, const void *data, size_t size)
{
	if (!bundle->failure)
		file_write(bundle_path(bundle, name), data, size, 0666, &bundle->failure);
}

void bundle_add_spec(struct bundle *bundle, const struct spec *spec)
{
	vec_each(source, &spec->sources) {
		g_autofree char *base = g_path_get_basename(source->path);
		g_autofree char *joined = g_build_filename("/", source->directory, base, NULL);
		g_autofree char *absolute = g_canonicalize_filename(joined, NULL);

		bundle_add(bundle, arena_printf(bundle->arena, "spec%s", absolute), source->text, strlen(source->text));
	}
}

static void describe_adapter(GString *text, const char *name)
{
	umad_ca_t adapter;

	if (umad_get_ca(name, &adapter) < 0)
		return;
	g_string_append_printf(text, "%s: type %s, hardware %s, firmware %s\n", name, adapter.ca_type, adapter.hw_ver,
			       adapter.fw_ver);
	for (size_t i = 0; i < G_N_ELEMENTS(adapter.ports); i++) {
		const umad_port_t *port = adapter.ports[i];

		if (port)
			g_string_append_printf(text,
					       "  port %d: %s, state %u, physical state %u, %u Gb/s, LID %u, manager's "
					       "LID %u, capabilities 0x%08x\n",
					       port->portnum, port->link_layer, port->state, port->phys_state,
					       port->rate, port->base_lid, port->sm_lid, be32toh(port->capmask));
	}
	umad_release_ca(&adapter);
}

void bundle_add_machine(struct bundle *bundle)
{
	g_autoptr(GString) text = g_string_new("fabctl " FABCTL_VERSION "\n");
	g_autofree char *system = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME);
	struct umad_device_node *devices = umad_init() < 0 ? NULL : umad_get_ca_device_list();
	struct utsname kernel = { 0 };

	uname(&kernel);
	g_string_append_printf(text, "%s, %s %s, %s\n", system ? system : "unknown system", kernel.sysname,
			       kernel.release, kernel.machine);
	for (const struct umad_device_node *device = devices; device; device = device->next)
		describe_adapter(text, device->ca_name);
	umad_free_ca_device_list(devices);
	bundle_add(bundle, "machine.txt", text->str, text->len);
}

bool bundle_pack(struct bundle *bundle, const char *path, GError **error)
{
	const char *archive = arena_printf(bundle->arena, "%s/archive", bundle->directory);
	const char *command[] = { "tar", "-czf", archive, "-C", bundle->directory, TOP, NULL };
	g_autoptr(GBytes) bytes = NULL;
	int status = 0;

	if (!bundle->failure &&
	    g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status,
			 &bundle->failure) &&
	    g_spawn_check_wait_status(status, &bundle->failure))
		bytes = file_read(archive, G_MAXINT, &bundle->failure);
	if (!bytes)
		return error_set(error, "cannot make %s: %s; that takes tar, gzip and room in %s", path,
				 bundle->failure->message, g_get_tmp_dir());
	return file_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0666, error);
}
