#!/usr/bin/env bash
# Tries this checkout on a fresh Debian 13: see docs/testing/running.md.
#     tests/packaging/fresh_root.sh [FOLDER]
set -euo pipefail

checkout=$(readlink -f "$(dirname "$0")/../..")
export PATH=$PATH:/usr/sbin:/sbin

step() { echo "fresh_root: at $SECONDS s: $*" >&2; }

bootstrap() {
    local mirror=${MIRROR-}
    # shellcheck disable=SC2016
    [[ $mirror ]] || mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    debootstrap --variant=minbase trixie "$root" ${mirror:+"$mirror"} >"$folder/debootstrap.log"
    touch "$folder/bootstrapped"
}

# What the root needs to reach the registries as the host does.
copy_settings() {
    local file
    for file in /etc/{hosts,resolv.conf,pip.conf}; do
        [[ ! -e $file ]] || cp --remove-destination "$file" "$root/etc/"
    done
    for file in .config/pip/pip.conf .cargo/config.toml; do
        [[ ! -e ~/$file ]] || install -D ~/"$file" "$root/root/$file"
    done
    install -D -m 644 "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" \
        "$root/usr/local/share/ca-certificates/host.crt"
    apt-config dump | sed -nE '/^Acquire::(Check-|https?::)/p' >"$root/etc/apt/apt.conf.d/50host"
}

# The files as they are now, committed or not. A kept root keeps its build.
copy_checkout() {
    git init -q "$root/baklava"
    git -C "$root/baklava" clean -qfd
    git -C "$checkout" ls-files -z --cached --others --exclude-standard |
        tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C "$root/baklava" -xm --no-same-owner
}

# This runs in namespaces of its own, so the host never sees these mounts, and they end with it.
enter() {
    local settings
    mapfile -t settings < <(env | grep -iE '^(\w+_proxy|PIP_(\w*INDEX_URL|\w*TIMEOUT)|CARGO_REGISTR\w+)=')
    mount --bind "$root" "$root"
    mount --rbind /dev "$root/dev"
    mount --rbind /sys "$root/sys"
    mount -t proc proc "$root/proc"
    cd "$root"
    pivot_root . mnt
    exec env -i "${settings[@]}" HOME=/root LANG=C.UTF-8 PATH=/usr/bin:/usr/sbin \
        PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
        /baklava/tests/packaging/fresh_root.sh --inside "$SECONDS"
}

try_everything() {
    umount --lazy /mnt
    cd /baklava
    step "./baklava run"
    echo 'cat /README.txt' | ./baklava run | diff - stacks/demo/README.txt

    step "the host's wheel: the layer tutorial, and a mount"
    cd "$(mktemp -d)"
    python3 -m venv venv
    venv/bin/pip install -q /wheel/*.whl
    venv/bin/baklava new-layer mine
    venv/bin/baklava build mine
    venv/bin/baklava conform mine/stack.toml | tail -n 1
    apt-get -qq install -y --no-install-recommends fuse3 >/dev/null
    cp /baklava/build/demo.img .
    mkdir card
    venv/bin/baklava mount demo.img card
    cp card/README.txt card/copy.txt
    venv/bin/baklava unmount card
    mtype -i demo.img ::copy.txt | diff - /baklava/stacks/demo/README.txt

    step "./baklava test, which follows the whole tutorial"
    /baklava/baklava test
    step "all passed"
}

case ${1-} in
--inside)
    SECONDS=$2
    try_everything </dev/null
    ;;
--unshared)
    folder=$2 root=$2/root SECONDS=$3
    [[ -e $folder/bootstrapped ]] || { step "debootstrap" && bootstrap; }
    copy_settings
    copy_checkout
    rm -rf "$root/wheel"
    cp -r "$folder/wheel" "$root/"
    enter
    ;;
*)
    if [[ ${1-} == -* ]] || ! command -v debootstrap >/dev/null; then
        echo "usage: $0 [FOLDER]; needs the package debootstrap" >&2
        exit 2
    fi
    as_root=()
    ((EUID == 0)) || as_root=(sudo --preserve-env)
    if (($#)); then
        mkdir -p "$1"
        folder=$(readlink -f "$1")
    else
        folder=$(mktemp -d -p /var/tmp)
        trap '"${as_root[@]}" rm -rf --one-file-system "$folder"' EXIT
    fi
    step "building a wheel on the host"
    "$checkout/baklava" scons product >/dev/null
    rm -f "$folder"/wheel/*.whl
    "$checkout/.venv/bin/python" -m pip wheel -q --no-deps --no-build-isolation \
        -w "$folder/wheel" "$checkout"
    "${as_root[@]}" unshare --mount --propagation private --pid --fork --kill-child --mount-proc \
        "$(readlink -f "$0")" --unshared "$folder" "$SECONDS"
    ;;
esac
