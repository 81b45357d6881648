/* The adapter, its driver and its device files. */

/* Libraries that stand in for the kernel hook open(), not open64(). */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <unistd.h>

#include "controller/observe/doctor/doctor.h"

static bool is_readable(const char *path)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor >= 0)
		close(descriptor);
	return descriptor >= 0;
}

static void try_device_files(struct machine *machine, const umad_port_t *port)
{
	char path[256];

	errno = 0;
	int handle = umad_open_port(port->ca_name, port->portnum);

	if (handle < 0)
		machine->open_error = errno ? errno : -handle;
	else
		umad_close_port(handle);
	/* Opening it would set IsSM. */
	if (umad_get_issm_path(port->ca_name, port->portnum, path, sizeof path) < 0)
		machine->issm_error = ENODEV;
	else if (access(path, R_OK | W_OK))
		machine->issm_error = errno;
}

struct machine machine_examine(const char *device, unsigned number)
{
	struct machine machine = { .is_chosen = device || number,
				   .has_umad_module = is_readable(IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE) };
	struct umad_device_node *devices = umad_init() < 0 ? NULL : umad_get_ca_device_list();
	umad_port_t port;

	machine.has_devices = devices;
	machine.has_port = devices && umad_get_port(device, (int)number, &port) == 0;
	/* libibumad's own choice passes over Ethernet ports, which would leave nothing to explain. */
	if (!machine.has_port && devices && !number)
		machine.has_port = umad_get_port(device ? device : devices->ca_name, 1, &port) == 0;
	umad_free_ca_device_list(devices);
	if (!machine.has_port)
		return machine;
	g_snprintf(machine.port_name, sizeof machine.port_name, "%s port %d", port.ca_name, port.portnum);
	machine.is_ethernet = g_str_equal(port.link_layer, "Ethernet");
	machine.is_manager = be32toh(port.capmask) & CAP_IS_SM;
	machine.state = port.state;
	machine.physical_state = port.phys_state;
	if (machine.has_umad_module && !machine.is_ethernet)
		try_device_files(&machine, &port);
	umad_release_port(&port);
	return machine;
}

static bool check_device(struct diagnosis *diagnosis, const struct machine *machine)
{
	if (!machine->has_devices)
		return diagnosis_add(diagnosis, SEVERITY_ERROR, "device",
				     "if `lspci` lists an adapter, load its driver (`modprobe mlx5_ib`) and read "
				     "`dmesg`; to try fabctl without one, use --sim FILE",
				     "there is no InfiniBand device in /sys/class/infiniband");
	if (!machine->has_port)
		return diagnosis_add(diagnosis, SEVERITY_ERROR, "device",
				     "`ibstat` lists the adapters and ports; name one with -C and -P",
				     machine->is_chosen ? "no port matches -C and -P"
							: "no adapter has a port that can be read");
	if (machine->is_ethernet)
		return diagnosis_add(diagnosis, SEVERITY_ERROR, "link-layer",
				     "pick an InfiniBand port with -C and -P, or convert this one: `mstconfig -d "
				     "DEVICE set LINK_TYPE_P1=IB`, then reboot",
				     "%s runs Ethernet, which has no subnet manager", machine->port_name);
	return diagnosis_add(diagnosis, SEVERITY_INFO, "device", NULL, "%s runs InfiniBand", machine->port_name);
}

static bool check_module(struct diagnosis *diagnosis, const struct machine *machine)
{
	if (!machine->has_umad_module)
		return diagnosis_add(diagnosis, SEVERITY_ERROR, "module",
				     "`modprobe ib_umad`, and list it in /etc/modules-load.d/",
				     "the kernel module ib_umad is not loaded");
	return diagnosis_add(diagnosis, SEVERITY_INFO, "module", NULL, "the kernel module ib_umad is loaded");
}

static bool check_access(struct diagnosis *diagnosis, const struct machine *machine)
{
	if (machine->open_error == EACCES || machine->open_error == EPERM)
		return diagnosis_add(diagnosis, SEVERITY_ERROR, "permissions",
				     "run as root, or give this user /dev/infiniband/umad* with a udev rule",
				     "this user may not open the umad device of %s", machine->port_name);
	if (machine->open_error)
		return diagnosis_add(diagnosis, SEVERITY_ERROR, "permissions",
				     "check that udev has made /dev/infiniband/umad*; a container needs them passed in",
				     "the umad device of %s does not open: %s", machine->port_name,
				     g_strerror(machine->open_error));
	if (machine->issm_error == ENODEV)
		return diagnosis_add(
			diagnosis, SEVERITY_WARNING, "permissions", "pick a physical port with -C and -P",
			"%s has no issm device, as is usual for a virtual function, so it cannot host `fabctl run`",
			machine->port_name);
	if (machine->issm_error == EACCES)
		return diagnosis_add(diagnosis, SEVERITY_WARNING, "permissions",
				     "run the daemon as root, or give this user /dev/infiniband/issm* with a udev rule",
				     "this user may not open the issm device, which `fabctl run` needs");
	if (machine->issm_error)
		return diagnosis_add(diagnosis, SEVERITY_WARNING, "permissions",
				     "check that udev has made /dev/infiniband/issm*; a container needs them passed in",
				     "the issm device, which `fabctl run` needs, cannot be used: %s",
				     g_strerror(machine->issm_error));
	return diagnosis_add(diagnosis, SEVERITY_INFO, "permissions", NULL, "this user may send management packets");
}

static bool check_link(struct diagnosis *diagnosis, const struct machine *machine)
{
	if (machine->physical_state == PHYSICAL_DISABLED)
		return diagnosis_add(diagnosis, SEVERITY_ERROR, "link", "enable it: `ibportstate -D 0 PORT enable`",
				     "%s is disabled", machine->port_name);
	if (machine->state <= PORT_DOWN)
		return diagnosis_add(diagnosis, SEVERITY_ERROR, "link",
				     "check the cable, and that the switch is on and its port enabled; or pick another "
				     "port with -C and -P",
				     "%s is down: it has no link", machine->port_name);
	return diagnosis_add(diagnosis, SEVERITY_INFO, "link", NULL, "%s has a link", machine->port_name);
}

bool diagnose_machine(struct diagnosis *diagnosis, const struct machine *machine, bool daemon_runs)
{
	bool has_device = check_device(diagnosis, machine);

	if (!check_module(diagnosis, machine) || !has_device)
		return false;
	bool usable = check_access(diagnosis, machine);

	if (machine->is_manager && !daemon_runs)
		diagnosis_add(diagnosis, SEVERITY_WARNING, "issm",
			      "`fuser -v /dev/infiniband/issm*` names it; stop it before `fabctl run`. If it is a "
			      "fabctl, name its --state-dir",
			      "another program holds the issm device of %s", machine->port_name);
	return check_link(diagnosis, machine) && usable;
}
