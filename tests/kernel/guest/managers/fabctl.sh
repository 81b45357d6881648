# shellcheck shell=dash

# manager_configure GUID...: every port in the default partition, and these in the tenant's.
manager_configure() {
	cat >/tmp/fabric.yaml <<-END
		version: 1
		partitions:
		  - {name: default, pkey: 0x7fff, ipoib: true, full: [all]}
		  - {name: tenant, pkey: $TENANT_PKEY, ipoib: true, full: [$(echo "$*" | sed 's/ /, /g')]}
	END
}

# Configures the fabric once and returns.
manager_apply() {
	timeout "$PATIENCE" fabctl apply -f /tmp/fabric.yaml --auto-approve --state-dir /tmp/state -C softib0
}

# Replaces the calling shell with the daemon.
manager_exec() {
	exec fabctl run -f /tmp/fabric.yaml --state-dir /tmp/state -C softib0
}
