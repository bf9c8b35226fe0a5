#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
# Gives two VFs to two pods and takes them back, with the netlink calls of
# Kubernetes' SR-IOV operator and of its sriov-cni and rdma-cni plugins.
#
#   mlx5emu run --vfs 2 --strict -- bash examples/sriov-cni.sh
set -eu

pf=eth0
device=/sys/class/net/$pf/device

# The operator: a MAC gives each VF its GUID when it is bound again.
rdma system set netns exclusive
echo 2 > $device/sriov_numvfs
for vf in 0 1; do
    pci=$(basename "$(readlink $device/virtfn$vf)")
    ip link set $pf vf $vf mac "$(cat $device/virtfn$vf/net/*/address)"
    echo "$pci" > /sys/bus/pci/drivers/mlx5_core/unbind
    echo "$pci" > /sys/bus/pci/drivers/mlx5_core/bind
done

add() {
    local vf=$1 pod=pod$1 mac=02:00:00:00:00:1$1 name

    name=$(ls "$device/virtfn$vf/net")
    names[vf]=$name
    ip netns add "$pod"

    # sriov-cni: ApplyVFConfig
    ip link set $pf vf "$vf" vlan 100 qos 0 proto 802.1Q
    ip link set $pf vf "$vf" mac "$mac"
    ip link set $pf vf "$vf" min_tx_rate 0 max_tx_rate 1000
    ip link set $pf vf "$vf" spoofchk on
    ip link set $pf vf "$vf" trust off
    ip link set $pf vf "$vf" state auto

    # sriov-cni: SetupVF, and then the IPAM plugin's result
    ip link set "$name" down
    ip link set "$name" name "temp_$vf"
    ip link set "temp_$vf" netns "$pod"
    ip -n "$pod" link set "temp_$vf" name net1
    ip netns exec "$pod" sysctl --quiet net.ipv4.conf.net1.arp_notify=1
    ip -n "$pod" link set net1 address "$mac"
    ip -n "$pod" link set net1 up
    ip -n "$pod" address add "198.51.100.1$vf/24" dev net1

    # rdma-cni
    rdma dev set "$(ls "$device/virtfn$vf/infiniband")" netns "$pod"
}

delete() {
    local vf=$1 pod=pod$1

    # sriov-cni: ResetVFConfig, and ReleaseVF
    ip link set $pf vf "$vf" vlan 0 spoofchk off max_tx_rate 0
    ip -n "$pod" link set net1 down
    ip -n "$pod" link set net1 name "${names[vf]}"
    ip -n "$pod" link set "${names[vf]}" netns 1
    ip netns delete "$pod"
}

add 0
add 1
ip netns exec pod1 ping -c 1 -w 30 198.51.100.10
ip netns exec pod0 rping -s -V -C 3 -a 198.51.100.10 &
until ip netns exec pod0 rdma resource show cm_id | grep -q LISTEN; do
    sleep 0.1
done
ip netns exec pod1 rping -c -V -v -C 3 -a 198.51.100.10
wait $!
delete 0
delete 1
