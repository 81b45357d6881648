# shellcheck shell=dash disable=SC2317
# Prints whole SA tables as the far host gets them, each after a line "@@ QUERY". test_tables.py compares two managers'.
# The default SA key counts only on the manager's own port, so queries with it come from there.

has_joined() {
	prints LOWER_UP ip link show ib0 && prints LOWER_UP ip link show ib1 &&
		[ "$(saquery -C softib0 -P 1 --smkey 1 MCMR --mgid ff12:401b:ffff::1 | grep -c PortGid)" -eq 2 ]
}

manager_configure "$GUID0" "$GUID1"
# IPv6 joins and leaves groups as its timers run, so two guests would not agree.
echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6
if ! { manager_start && ip link set ib0 up && ip link set ib1 up && wait_for has_joined; }; then
	cat "$MANAGER_LOG"
	exit 1
fi
for query in CPI NR PIR LR SMIR SWIR LFTR MFTR GIR SL2VL VLAR PKTR PR MCMR SR IIR \
	"--smkey 1 PKTR" "--smkey 1 MCMR" "PR --pkey $TENANT_PKEY" "PR --pkey 0xffff" -s -g; do
	echo "@@ $query"
	case $query in
	--smkey*) adapter=softib0 ;;
	*) adapter=softib1 ;;
	esac
	# shellcheck disable=SC2086
	saquery -C $adapter -P 1 -t 5000 $query 2>&1
done
exit 0
