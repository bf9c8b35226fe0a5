# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest is made of, and how QEMU is told."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..guest.image import Image
from .layout import Layout
from .recorder import Recorder

# Ranges that are reserved for documentation, and so are nobody's.
SUBNET = "192.0.2"
SUBNET6 = "2001:db8::"
USER_NETWORK = (f"user,net={SUBNET}.0/24,host={SUBNET}.254,dns={SUBNET}.253,"
                "restrict=on,ipv6=off")

# Stands for the socket that joins two guests, until there is one
CABLE = "stream"
# The same for the socket to a switch
SWITCH = "switch"
# Joins the ports of one guest
HUB = "hubport,hubid=0"
STATELESS_NETDEVS = ("dgram", "hubport", "socket", "stream", "tap")

# Room for RoCE's largest packets, of 4096 bytes.
MTU = 4200

# They say what is logged and when QEMU ends, and change nothing for a driver.
KERNEL_OPTIONS = "quiet oops=panic panic=-1"
IOMMU_OPTIONS = ("intel_iommu=on", "iommu.strict=1")

# For Soft-RoCE, which in Linux 6.1 warns of a NIC that has no speed.
PLAIN_NIC = "virtio-net-pci,speed=100000,duplex=full"

# This model is a device of its own, with a driver of its own.
INFINIHOST = "infinihost"

ADAPTER = "mlx5"
SECOND_PORT = "mlx5-port2"
FIRST_PORT_PROPERTIES = ("inject", "mac", "pcap")

# Above it are the addresses of the user network.
MAX_NODE = 252

MAX_VFS = 127
# Firmware leaves no room for VFs' BARs. This is enough for two ports' VFs.
VF_WINDOW = "pref64-reserve=512M"
MAX_SFS = 64


def option_text(value: object) -> str:
    """`value` as QEMU's option parser must see it to leave it alone."""
    return str(value).replace(",", ",,")


def _settings(properties: Sequence[str]) -> list[str]:
    """One text can hold several. A doubled comma is part of a value."""
    return [setting for text in properties
            for setting in re.findall("(?:[^,]|,,)+", text)]


def _chosen(properties: Sequence[str]) -> dict[str, str]:
    return dict(text.partition("=")[::2] for text in _settings(properties))


def is_infiniband(properties: Sequence[str]) -> bool:
    chosen = _chosen(properties)
    return chosen.get("link") == "ib" or chosen.get("model") in (
        "connectib", INFINIHOST)


def device_of(properties: Sequence[str]) -> list[str]:
    """For QEMU's -device: the adapter's type, and then its properties"""
    if _chosen(properties).get("model") != INFINIHOST:
        return ["mlx5emu", *properties]
    return ["mthcaemu", *(
        text for text in _settings(properties)
        if text != "link=ib" and not text.startswith("model="))]


@dataclass(frozen=True)
class Share:
    """A folder of the host's that the guest mounts."""

    folder: Path
    place: str
    writable: bool = False


@dataclass(frozen=True)
class Config:
    qemu: Path
    image: Image
    name: str
    time_limit: float
    accel: str = "tcg"
    cpus: int = 2
    memory: int = 2048
    node: int = 1
    netdev: str = USER_NETWORK
    # With this, the adapter has a second port, and so a second PF.
    second_netdev: str | None = None
    netdev_fds: Sequence[int] = ()
    # The switches, which are the same for all guests of a run
    layout: Layout | None = None
    soft_roce: bool = False
    # Use no saved machine, and save none.
    cold: bool = False
    iommu: bool = False
    properties: Sequence[str] = ()
    traces: Sequence[str] = ()
    qemu_args: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    kernel_options: Sequence[str] = ()
    shares: Sequence[Share] = ()
    # Scripts that the guest runs once it has booted, before any driver loads
    set_up: Sequence[str] = ()
    # They bring in code from a share, which may be another in each run.
    own_drivers: bool = False
    # The names of the kernel's modules that they replace
    own_modules: Sequence[str] = ()
    # The host's files of those, and of libmlx5
    own_code: Sequence[Path] = ()
    # The guest's folder in which jobs start
    workdir: str | None = None
    recorder: Recorder | None = None
    # Called in each wait, with the guest and whether that has been paused
    debugger: Callable[[Any, bool], None] | None = None

    @property
    def settings(self) -> list[str]:
        return _settings(self.properties)

    @property
    def stops_at_reports(self) -> bool:
        return _chosen(self.properties).get("check") == "stop"

    @property
    def infiniband(self) -> bool:
        return is_infiniband(self.properties)

    @property
    def infinihost(self) -> bool:
        return _chosen(self.properties).get("model") == INFINIHOST

    @property
    def netdevs(self) -> list[str]:
        return [self.netdev, *filter(None, [self.second_netdev])]

    @property
    def wires(self) -> dict[str, str]:
        """Netdevs by their ids. The user network speaks no InfiniBand."""
        return {name: netdev
                for name, netdev in zip(("wire", "wire2"), self.netdevs)
                if not self.infiniband or netdev != USER_NETWORK}

    @property
    def host_name(self) -> str:
        names = self.layout.names if self.layout else {}
        return names.get(self.node, f"node{self.node}")

    @property
    def address(self) -> str:
        return f"{SUBNET}.{self.node}"

    @property
    def address6(self) -> str:
        return f"{SUBNET6}{self.node}"

    @property
    def early_modules(self) -> list[str]:
        """Those that may be loaded before the set-up has run."""
        stock = (not self.image.kernel.live_modules
                 and set(self.own_modules) <= {"mlx5_core", "mlx5_ib",
                                               "ib_mthca"})
        return ["rdma_ucm"] if stock else []

    @property
    def all_shares(self) -> list[Share]:
        if not (live := self.image.kernel.live_modules):
            return list(self.shares)
        return [Share(live[0], f"/usr/lib/modules/{live[1]}"), *self.shares]

    @property
    def adapter_options(self) -> str:
        device, *properties = device_of(self.properties)
        return ",".join([
            PLAIN_NIC if self.soft_roce else device, f"id={ADAPTER}",
            "bus=root-port", *(["netdev=wire"] if "wire" in self.wires else []),
            *(["addr=0.0,multifunction=on"] if self.second_netdev else []),
            f"mac=52:54:00:4d:58:{self.node:02x}", *properties])

    @property
    def second_port_options(self) -> str:
        return ",".join([
            f"mlx5emu,id={SECOND_PORT},bus=root-port,addr=0.1",
            *(["netdev=wire2"] if "wire2" in self.wires else []),
            f"mac=52:54:00:4d:59:{self.node:02x}",
            *(text for text in self.settings
              if text.partition("=")[0] not in FIRST_PORT_PROPERTIES)])


def _export(tag: str, folder: Path, writable: bool) -> list[str]:
    return ["-virtfs", f"local,path={option_text(folder)},mount_tag={tag},"
            "security_model=none,multidevs=remap"
            + ("" if writable else ",readonly=on")]


def arguments(config: Config, disk: Path, jobs: Path,
              console_log: Path) -> list[str]:
    """For QEMU. `disk` is an overlay, and the folder `jobs` becomes /host."""
    arch, kernel = config.image.arch, config.image.kernel
    return [
        "-nodefaults", "-display", "none", "-no-reboot",
        "-machine", arch.machine, "-accel", config.accel,
        "-cpu", arch.cpu_for(config.accel),
        "-smp", str(config.cpus), "-m", str(config.memory),
        "-kernel", str(kernel.image), "-initrd", str(kernel.initramfs),
        "-append", " ".join([f"console={arch.console}", KERNEL_OPTIONS,
                             *(IOMMU_OPTIONS if config.iommu else ()),
                             *config.kernel_options]),
        *(arch.iommu_args if config.iommu else ()),
        "-drive", f"file={disk},format=qcow2,if=virtio,cache=unsafe",
        "-drive", f"file={option_text(kernel.modules)},format=raw,"
        "if=virtio,readonly=on",
        *_export("host", jobs, True),
        *(word for number, share in enumerate(config.all_shares) for word
          in _export(f"share{number}", share.folder, share.writable)),
        "-chardev", f"file,id=tty,append=on,path={option_text(console_log)}",
        "-serial", "chardev:tty", "-d", "guest_errors,unimp",
        *(word for name in config.traces for word in ("-trace", name)),
        *(word for name, netdev in config.wires.items()
          for word in ("-netdev", f"{netdev},id={name}")),
        "-device", "pcie-root-port,id=root-port,chassis=1"
        + (f",{VF_WINDOW}" if "vfs" in _chosen(config.properties) else ""),
        "-device", config.adapter_options,
        *(["-device", config.second_port_options] if config.second_netdev
          else []),
    ]
