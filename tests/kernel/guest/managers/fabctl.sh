# shellcheck shell=dash

lanes_with_weight() {
	printf ", {vl: %d, weight: $1}" 1 2 3 4 5 6 7
}

# manager_configure GUID...: every port in the default partition, and these in the tenant's.
# The LIDs and QoS tables are those that OpenSM chooses.
manager_configure() {
	cat >/tmp/fabric.yaml <<-END
		version: 1
		subnet:
		  lids: [{guid: $GUID0, lid: 1}, {guid: $GUID1, lid: 2}]
		partitions:
		  - {name: default, pkey: 0x7fff, ipoib: true, full: [all]}
		  - {name: tenant, pkey: $TENANT_PKEY, ipoib: true, full: [$(echo "$*" | sed 's/ /, /g')]}
		qos:
		  vls: 8
		  tables:
		    default:
		      sl2vl: [0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7]
		      vlarb_high: [{vl: 0, weight: 4}$(lanes_with_weight 0)]
		      vlarb_low: [{vl: 0, weight: 0}$(lanes_with_weight 4)]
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
