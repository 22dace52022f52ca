# Shared by the scripts, which run from the top of the project.

# The words of a list, without its comments.
listed() {
    sed 's/#.*//' "$1"
}

# Scripts may run side by side, so each of the two installers takes a lock.
install_packages() (
    exec 9<scripts/packages/build.txt
    flock 9
    missing=
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian, so see to it yourself that these are there:$missing" >&2
        return 0
    fi
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends $missing
)

# install_tools [FOLDER LIST] makes or updates .tools, or that folder, from conda-forge.
# Its status is 3 if micromamba is not there.
install_tools() (
    folder=${1:-.tools}
    list=${2:-scripts/packages/conda-forge.txt}
    exec 9<"$list"
    flock 9
    cmp -s "$list" "$folder/installed.txt" && return 0
    command -v micromamba >/dev/null || return 3
    rm -rf "$folder"
    micromamba create -y -q -p "$PWD/$folder" -c conda-forge $(listed "$list") || exit 1
    cp "$list" "$folder/installed.txt"
)

# configure FOLDER [OPTION...]. In CI a warning is an error.
configure() {
    folder=$1
    shift
    cmake -B "$folder" -DCMAKE_BUILD_TYPE=Release ${CI:+-DINTO_WERROR=ON} "$@" >/dev/null
}
