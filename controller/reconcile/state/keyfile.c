#include "controller/reconcile/state/keyfile.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/file.h"
#include "schema/base/log.h"

enum { KEY_FILE_VERSION = 1, KEY_FILE_LIMIT = 1 << 16 };

enum entry { ENTRY_VERSION, ENTRY_M_KEY, ENTRY_PREVIOUS_M_KEY, ENTRY_SM_KEY, ENTRY_SA_KEY, ENTRY_COUNT };

static const char *const entry_names[ENTRY_COUNT] = { "version", "m_key", "previous_m_key", "sm_key", "sa_key" };

struct reader {
	struct keyring keyring;
	struct m_key previous[MAX_M_KEYS];
	unsigned seen[ENTRY_COUNT];
	bool newer;
};

static void add_m_key(struct keyring *keyring, struct m_key key)
{
	for (unsigned i = 0; i < keyring->m_key_count; i++)
		if (keyring->m_keys[i].value == key.value && keyring->m_keys[i].per_port == key.per_port)
			return;
	if (keyring->m_key_count < MAX_M_KEYS)
		keyring->m_keys[keyring->m_key_count++] = key;
}

/* Other managers print keys in hexadecimal, so a long number without 0x would be a guess. */
static bool parse_number(const char *text, uint64_t *value)
{
	bool hex = !g_ascii_strncasecmp(text, "0x", 2);

	if (hex && !g_ascii_strncasecmp(text + 2, "0x", 2))
		return false;
	return g_ascii_string_to_unsigned(hex ? text + 2 : text, hex ? 16 : 10, 0, hex ? UINT64_MAX : 9, value, NULL);
}

static bool parse_value(enum entry entry, char *text, struct m_key *key, GError **error)
{
	char *rest = text + strcspn(text, " \t");

	if (*rest)
		*rest++ = '\0';
	rest = g_strstrip(rest);
	if (!parse_number(text, &key->value))
		return error_set(error, "%s is not a number; write 0x and up to 16 hexadecimal digits",
				 entry_names[entry]);
	key->per_port = (entry == ENTRY_M_KEY || entry == ENTRY_PREVIOUS_M_KEY) && g_str_equal(rest, "per-port");
	if (*rest && !key->per_port)
		return error_set(error, "text follows the value of %s; only an M_Key takes a word, `per-port`",
				 entry_names[entry]);
	if (key->per_port && !key->value)
		return error_set(error, "anyone can derive per-port keys from 0; choose a random value");
	return true;
}

static bool parse_line(struct reader *reader, char *line, GError **error)
{
	char *value = strchr(line, '=');
	enum entry entry = 0;
	struct m_key key = { 0 };

	if (value)
		*value++ = '\0';
	while (entry < ENTRY_COUNT && g_ascii_strcasecmp(g_strstrip(line), entry_names[entry]))
		entry++;
	if (!value || entry == ENTRY_COUNT)
		return error_set(error,
				 "not a setting; write `NAME = VALUE` with m_key, previous_m_key, sm_key or sa_key");
	if (!parse_value(entry, g_strstrip(value), &key, error))
		return false;
	if (++reader->seen[entry] > (entry == ENTRY_PREVIOUS_M_KEY ? MAX_M_KEYS - 1 : 1))
		return error_set(error, "%s is given too often; remove this line", entry_names[entry]);
	reader->newer = entry == ENTRY_VERSION && key.value > KEY_FILE_VERSION;
	if (entry == ENTRY_VERSION && key.value != KEY_FILE_VERSION)
		return error_set(error, "this fabctl reads version %d only; use the release that the file is for",
				 KEY_FILE_VERSION);
	if (entry == ENTRY_SA_KEY && !key.value)
		return error_set(error, "an sa_key of 0 is what untrusted hosts send; choose a random value");
	if (entry == ENTRY_M_KEY) {
		reader->keyring.manages_m_key = true;
		add_m_key(&reader->keyring, key);
	}
	if (entry == ENTRY_PREVIOUS_M_KEY)
		reader->previous[reader->seen[entry] - 1] = key;
	if (entry == ENTRY_SM_KEY)
		reader->keyring.sm_key = key.value;
	if (entry == ENTRY_SA_KEY)
		reader->keyring.sa_key = key.value;
	return true;
}

static bool check_access(const char *path, GError **error)
{
	struct stat status;

	if (stat(path, &status))
		return error_set(error, "%s: cannot open the key file: %s; check the path and its permissions", path,
				 g_strerror(errno));
	if (!S_ISREG(status.st_mode))
		return error_set(error, "%s: not a regular file; name the key file itself", path);
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return error_set(error, "%s: others have access to this key file (mode %04o); run `chmod 600` on it",
				 path, status.st_mode & 07777);
	if (status.st_uid && status.st_uid != geteuid())
		return error_set(error, "%s: the key file belongs to another user; `chown` it to root or to this one",
				 path);
	return true;
}

static bool read_keys(const char *path, struct keyring *keyring, bool *newer, GError **error)
{
	struct reader reader = { .keyring = KEYRING_DEFAULT };
	g_autofree char *text = check_access(path, error) ? file_read_text(path, KEY_FILE_LIMIT, error) : NULL;
	bool empty = true;

	if (!text)
		return false;
	/* Quotes, and the no-break spaces that come with text pasted from a page, mean nothing here. */
	g_autoptr(GString) plain = g_string_new(g_strdelimit(text, "\"'", ' '));

	g_string_replace(plain, "\xc2\xa0", " ", 0);
	g_auto(GStrv) lines = g_strsplit(plain->str, "\n", 0);

	for (unsigned i = 0; lines[i]; i++) {
		lines[i][strcspn(lines[i], "#")] = '\0';
		if (!*g_strstrip(lines[i]))
			continue;
		empty = false;
		if (!parse_line(&reader, lines[i], error)) {
			g_prefix_error(error, "%s:%u: ", path, i + 1);
			*newer = reader.newer;
			return false;
		}
	}
	if (empty)
		return error_set(error, "%s: the key file holds no key; add m_key, sm_key or sa_key", path);
	for (unsigned i = 0; i < reader.seen[ENTRY_PREVIOUS_M_KEY]; i++)
		add_m_key(&reader.keyring, reader.previous[i]);
	*keyring = reader.keyring;
	return true;
}

static char *store_path(const char *state_dir)
{
	return g_build_filename(state_dir, "keys", NULL);
}

bool keyfile_load_generated(const char *state_dir, struct generated_key *key, GError **error)
{
	g_autofree char *path = g_build_filename(state_dir, GENERATED_KEY_NAME, NULL);
	g_autoptr(GError) cause = NULL;
	struct keyring stored = KEYRING_DEFAULT;
	bool newer = false;

	*key = (struct generated_key){ 0 };
	if (access(path, F_OK) && errno == ENOENT)
		return true;
	if (read_keys(path, &stored, &newer, &cause) && !(stored.manages_m_key && stored.m_keys[0].per_port))
		error_set(&cause, "%s: holds no per-port m_key", path);
	if (cause)
		return error_set(error,
				 "the generated M_Key is not available: %s. Or copy it from another manager, or remove "
				 "it so that the master makes a new one",
				 cause->message);
	key->seed = stored.m_keys[0].value;
	key->previous_seed = stored.m_keys[1].per_port ? stored.m_keys[1].value : 0;
	return true;
}

bool keyfile_load(const char *path, const char *state_dir, struct keyring *keyring, GError **error)
{
	struct keyring loaded = KEYRING_DEFAULT;
	struct keyring stored = KEYRING_DEFAULT;
	g_autofree char *store = state_dir ? store_path(state_dir) : NULL;
	g_autoptr(GError) cause = NULL;
	bool newer = false;

	if (path && !read_keys(path, &loaded, &newer, error))
		return false;
	if (store && !access(store, F_OK) && !read_keys(store, &stored, &newer, &cause)) {
		if (newer)
			return error_set(error, "%s", cause->message);
		log_warning("earlier M_Keys are not available: %s", cause->message);
	}
	for (unsigned i = 0; i < stored.m_key_count; i++)
		add_m_key(&loaded, stored.m_keys[i]);
	g_clear_error(&cause);
	if (state_dir && !keyfile_load_generated(state_dir, &loaded.generated, &cause))
		log_warning("%s", cause->message);
	*keyring = loaded;
	return true;
}

static bool write_m_keys(const char *path, const struct keyring *keyring, GError **error)
{
	g_autofree char *before = file_read_text(path, KEY_FILE_LIMIT, NULL);
	g_autoptr(GString) text = g_string_new("# M_Keys that ports may hold, the latest first. Secret.\n");

	g_string_append_printf(text, "version = %d\n", KEY_FILE_VERSION);
	for (unsigned i = 0; i < keyring->m_key_count; i++)
		g_string_append_printf(text, "%s = 0x%016" PRIx64 "%s\n",
				       entry_names[i ? ENTRY_PREVIOUS_M_KEY : ENTRY_M_KEY], keyring->m_keys[i].value,
				       keyring->m_keys[i].per_port ? " per-port" : "");
	if (!g_strcmp0(before, text->str) && check_access(path, NULL))
		return true;
	/* A replaced file keeps its mode. */
	chmod(path, 0600);
	if (file_write(path, text->str, text->len, 0600, error))
		return true;
	g_prefix_error(error, "no M_Key is set until it is stored: ");
	return false;
}

bool keyfile_remember(const char *state_dir, const struct keyring *keyring, GError **error)
{
	g_autofree char *path = store_path(state_dir);

	return !keyring->manages_m_key || write_m_keys(path, keyring, error);
}

bool keyfile_generate(const char *state_dir, struct generated_key *key, GError **error)
{
	g_autofree char *path = g_build_filename(state_dir, GENERATED_KEY_NAME, NULL);
	struct keyring fresh = { .m_keys = { { 0, true }, { key->previous_seed, true } },
				 .m_key_count = key->previous_seed ? 2 : 1 };

	while (!fresh.m_keys[0].value)
		if (getrandom(&fresh.m_keys[0].value, sizeof(uint64_t), 0) < 0 && errno != EINTR)
			return error_set(error, "cannot make an M_Key: getrandom: %s; name a key file instead",
					 g_strerror(errno));
	if (!write_m_keys(path, &fresh, error))
		return false;
	key->seed = fresh.m_keys[0].value;
	return true;
}
