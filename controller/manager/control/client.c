#include "controller/manager/control/client.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "controller/manager/control/protocol.h"
#include "controller/reconcile/state/record.h"
#include "controller/report/json.h"
#include "schema/base/json.h"
#include "schema/base/text.h"
#include "schema/state/keyring.h"

struct client {
	char *state_dir;
	struct timeval patience; /* for each reply. Zero is without limit */
};

static void report_unreachable(const char *state_dir, GError **error)
{
	error_set(error,
		  "%s/" CONTROL_SOCKET_NAME ": cannot reach the daemon: %s; run this as the daemon's user or as root",
		  state_dir, g_strerror(errno));
}

struct client *client_connect(const char *state_dir, GError **error)
{
	int socket = protocol_connect(state_dir);

	if (socket < 0) {
		if (errno != ENOENT && errno != ENOTDIR && errno != ECONNREFUSED)
			report_unreachable(state_dir, error);
		return NULL;
	}
	close(socket);
	struct client *client = g_new0(struct client, 1);

	client->state_dir = g_strdup(state_dir);
	return client;
}

void client_free(struct client *client)
{
	if (client)
		g_free(client->state_dir);
	g_free(client);
}

json_t *client_call(struct client *client, const char *command, json_t *arguments, GError **error)
{
	json_auto_t *request = arguments ? arguments : json_object();
	int socket = protocol_connect(client->state_dir);

	if (socket < 0) {
		report_unreachable(client->state_dir, error);
		return NULL;
	}
	g_autofree char *author = record_local_author();

	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &client->patience, sizeof client->patience);
	json_object_set_new(request, "command", json_string(command));
	json_object_set_new(request, "author", json_string(author));
	json_auto_t *reply = protocol_send(socket, request, error) ? protocol_receive(socket, error) : NULL;
	json_t *result = json_object_get(reply, "result");

	close(socket);
	if (reply && !result)
		error_set(error, "%s", json_text_of(reply, "error"));
	return json_incref(result);
}

uint64_t client_find_manager(const char *state_dir)
{
	g_autoptr(client_t) client = client_connect(state_dir, NULL);

	if (!client)
		return 0;
	client->patience.tv_sec = 5;
	json_auto_t *status = client_call(client, "status", NULL, NULL);

	return g_str_equal(json_text_of(status, "role"), "observer")
		       ? 0
		       : g_ascii_strtoull(json_text_of(status, "port_guid"), NULL, 16);
}

bool client_snapshot(struct client *client, json_t *bundle, struct daemon_snapshot *result, GError **error)
{
	json_auto_t *reply = client_call(client, "snapshot", json_pack("{s:O*}", "spec", bundle), error);
	gsize size = 0;

	vec_free(&result->stuck);
	*result = (struct daemon_snapshot){ 0 };
	if (!reply)
		return false;
	guchar *data = g_base64_decode(json_text_of(reply, "snapshot"), &size);
	g_autoptr(GBytes) bytes = g_bytes_new_take(data, size);

	result->version.revision = (uint64_t)json_integer_value(json_object_get(reply, "revision"));
	g_strlcpy(result->version.digest, json_text_of(reply, "digest"), sizeof result->version.digest);
	result->master = json_is_true(json_object_get(reply, "master"));
	text_copy_inert(result->refusal, sizeof result->refusal, json_text_of(reply, "refusal"));
	result->m_key_changes = (size_t)json_integer_value(json_object_get(reply, "m_key_changes"));
	for (size_t i = 0; i < json_array_size(json_object_get(reply, "stuck")); i++) {
		const json_t *entry = json_array_get(json_object_get(reply, "stuck"), i);

		vec_push(&result->stuck,
			 (struct stuck_switch){ (uint64_t)json_integer_value(json_array_get(entry, 0)),
						(unsigned)json_integer_value(json_array_get(entry, 1)) });
	}
	if (!snapshot_decode("the daemon's snapshot", bytes, &result->snapshot, error))
		return false;
	/* A snapshot holds no key. The default is no secret, and decides which managers are trusted. */
	if (json_is_true(json_object_get(reply, "default_sm_key")))
		vec_each(manager, &result->snapshot.fabric->managers)
			manager->sm_key = KEYRING_DEFAULT.sm_key;
	return true;
}

json_t *client_apply(struct client *client, json_t *bundle, const struct client_apply_options *options, GError **error)
{
	json_t *arguments =
		json_pack("{s:O, s:s, s:b, s:b, s:I, s:s, s:o, s:I, s:I}", "spec", bundle, "approved",
			  options->approved, "rebalance", options->rebalance, "allow_disruption",
			  options->allow_disruption, "revision", (json_int_t)options->seen.revision, "digest",
			  options->seen.digest, "names", accepted_names_to_json(&options->names), "confirm_within",
			  (json_int_t)options->confirm_within_ms, "rollback_to", (json_int_t)options->rollback_to);

	return client_call(client, "apply", arguments, error);
}
