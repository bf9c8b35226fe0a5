#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
# Usage: two-hosts.sh NEAR-COMMAND FAR-COMMAND
# Runs each on a host of its own, with a bridge that VXLAN joins to the other's.
# Start it in a new network namespace, which becomes the near host.
set -eu

set_up() {
    ip link set lo up
    ip link set "$1" mtu 4300 up
    ip address add "198.51.100.$2/24" dev "$1"
    ip link add fabric mtu 4200 up type bridge
    ip link add vx0 mtu 4200 type vxlan id 42 dstport 4789 \
        remote "198.51.100.$((3 - $2))"
    ip link set vx0 master fabric up
    ip tuntap add tap0 mode tap
    ip link set tap0 mtu 4200 master fabric up
}

if [ "$1" = --far ]; then
    ip link add far type veth peer name near netns "$3"
    set_up far 2
    exec bash -c "$2"
fi

unshare --net bash "$0" --far "$2" $$ &
until ip link show near &> /dev/null; do
    kill -0 $!
    sleep 0.05
done
set_up near 1
bash -c "$1"
wait $!
