# shellcheck shell=dash

export OSM_CACHE_DIR=/tmp OSM_TMP_DIR=/tmp

# manager_configure GUID...: every port in the default partition, and these in the tenant's.
manager_configure() {
	cat >/tmp/partitions.conf <<-END
		default=0x7fff, ipoib, defmember=full: ALL;
		tenant=$TENANT_PKEY, ipoib, defmember=full: $(echo "$*" | sed 's/ /, /g');
	END
}

# Configures the fabric once and returns.
manager_apply() {
	timeout "$PATIENCE" opensm --once --guid "$GUID0" --qos --Pconfig /tmp/partitions.conf --log_file stdout
}

# Replaces the calling shell with the daemon.
manager_exec() {
	exec opensm --guid "$GUID0" --qos --Pconfig /tmp/partitions.conf --log_file stdout
}
