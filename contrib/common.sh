# shellcheck shell=bash
# Shared by contrib/demo and contrib/check, which run from the project's root.

# shellcheck disable=SC2034
build_packages=(gcc libc6-dev meson ninja-build pkg-config libcsv-dev libglib2.0-dev libibumad-dev libjansson-dev
	libmicrohttpd-dev libpcre2-dev libsystemd-dev libyaml-dev zlib1g-dev)

# Installs whichever of the named Debian packages are missing.
install_packages() {
	local missing=() package as_root=()
	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian or Ubuntu, so nothing is installed. Needed are the equivalents of: $*" >&2
		return
	fi
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || as_root=(sudo)
	echo "Installing ${missing[*]}" >&2
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		-o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

# build DIRECTORY [MESON OPTION...]
build() {
	local directory=$1
	shift
	[[ -f $directory/build.ninja ]] || meson setup "$directory" "$@" >&2 || return
	ninja -C "$directory" >&2
}
