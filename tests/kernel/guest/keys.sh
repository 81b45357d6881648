# shellcheck shell=dash
# The generated M_Key, on adapters that check it. Prints the name of each step that holds.

# has_protection LEVEL: asks each port without a key, as the stock tools do.
has_protection() {
	prints "^ProtectBits:\.*$1" smpquery -C softib0 -P 1 -D portinfo 0 &&
		prints "^ProtectBits:\.*$1" smpquery -C softib1 -P 1 -D portinfo 0
}

command_of() {
	fabctl "$@" -f /tmp/fabric.yaml --state-dir /tmp/state -C softib0
}

cat >/tmp/fabric.yaml <<END
version: 1
partitions: [{name: tenant, pkey: $TENANT_PKEY, full: [$GUID1]}]
END
manager_start && wait_for has_protection 1 && echo "@@ keyed"
prints "sm guid .*SMINFO_MASTER" sminfo -C softib1 -P 1 && echo "@@ tools read"
command_of plan --detailed-exitcode && echo "@@ daemon plans nothing"
manager_stop
command_of plan --detailed-exitcode && echo "@@ command plans nothing"
echo "subnet: {manager: {generate_m_key: false}}" >>/tmp/fabric.yaml
manager_apply && has_protection 0 && echo "@@ opted out"
cat "$MANAGER_LOG"
