#include "controller/manager/control/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "controller/reconcile/state/state.h"
#include "schema/base/json.h"

enum { MESSAGE_LIMIT = 512 << 20, BACKLOG = 16 };

static bool start_listening(int socket, const struct sockaddr_un *address)
{
	unlink(address->sun_path);
	/* Nobody can connect before listen(), so the mode is right in time. */
	return !bind(socket, (const struct sockaddr *)address, sizeof *address) && !chmod(address->sun_path, 0600) &&
	       !listen(socket, BACKLOG);
}

static bool start_talking(int socket, const struct sockaddr_un *address)
{
	return !connect(socket, (const struct sockaddr *)address, sizeof *address);
}

static int open_socket(const char *state_dir, bool (*start)(int socket, const struct sockaddr_un *address))
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t room = sizeof address.sun_path;
	int directory = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0)
		return -1;
	/* A socket's address is short, and a directory's path need not be. */
	if ((size_t)g_snprintf(address.sun_path, room, "%s/" CONTROL_SOCKET_NAME, state_dir) >= room)
		g_snprintf(address.sun_path, room, "/proc/self/fd/%d/" CONTROL_SOCKET_NAME, directory);
	int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool started = descriptor >= 0 && start(descriptor, &address);
	int cause = errno;

	close(directory);
	if (!started && descriptor >= 0)
		close(descriptor);
	errno = cause;
	return started ? descriptor : -1;
}

static bool listen_abstract(int socket, const struct sockaddr_un *address)
{
	return !bind(socket, (const struct sockaddr *)address, sizeof *address) && !listen(socket, BACKLOG);
}

/* Any user can take such a name, so the far end must prove who it is. */
static bool talk_abstract(int socket, const struct sockaddr_un *address)
{
	return start_talking(socket, address) && protocol_peer_is_trusted(socket);
}

/* In Linux's abstract namespace, for a directory that cannot hold a socket. Leaves errno as it is. */
static int open_abstract(const char *state_dir, bool (*start)(int socket, const struct sockaddr_un *address))
{
	int cause = errno;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	g_autofree char *real = realpath(state_dir, NULL);
	g_autofree char *absolute = g_canonicalize_filename(real ? real : state_dir, NULL);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, absolute, -1);
	int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "fabctl/%s", digest);
	if (descriptor >= 0 && !start(descriptor, &address)) {
		close(descriptor);
		descriptor = -1;
	}
	errno = cause;
	return descriptor;
}

int protocol_connect(const char *state_dir)
{
	int socket = open_socket(state_dir, start_talking);

	return socket >= 0 ? socket : open_abstract(state_dir, talk_abstract);
}

int protocol_listen(const char *state_dir)
{
	return state_is_read_only(state_dir) ? open_abstract(state_dir, listen_abstract)
					     : open_socket(state_dir, start_listening);
}

bool protocol_peer_is_trusted(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof peer;

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) && (!peer.uid || peer.uid == geteuid());
}

bool protocol_send(int socket, json_t *message, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);

	json_object_set_new(message, "version", json_integer(PROTOCOL_VERSION));
	json_append_whole(line, message);
	g_string_append_c(line, '\n');
	for (size_t done = 0; done < line->len;) {
		ssize_t sent = send(socket, line->str + done, line->len - done, MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return error_set(error, "cannot write to the control socket: %s", g_strerror(errno));
		done += (size_t)MAX(sent, 0);
	}
	return true;
}

json_t *protocol_parse(const char *line, size_t length, GError **error)
{
	json_error_t problem;
	json_auto_t *message = json_loadb(line, length, JSON_REJECT_DUPLICATES, &problem);

	if (!json_is_object(message)) {
		error_set(error, "the control socket carried something that is not a JSON object");
		return NULL;
	}
	if (json_integer_value(json_object_get(message, "version")) != PROTOCOL_VERSION) {
		error_set(error, "the daemon and this command are different releases of fabctl; restart the daemon");
		return NULL;
	}
	return json_incref(message);
}

json_t *protocol_receive(int socket, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);
	char chunk[65536];

	while (!line->len || line->str[line->len - 1] != '\n') {
		ssize_t got = recv(socket, chunk, sizeof chunk, 0);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0 || line->len > MESSAGE_LIMIT) {
			error_set(error, "no whole message came over the control socket (%s); see the daemon's log",
				  got > 0 ? "too long"
				  : got   ? g_strerror(errno)
					  : "closed");
			return NULL;
		}
		g_string_append_len(line, chunk, got);
	}
	return protocol_parse(line->str, line->len, error);
}
