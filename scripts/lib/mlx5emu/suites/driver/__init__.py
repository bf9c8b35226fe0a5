# SPDX-License-Identifier: GPL-2.0-or-later
"""Our own cases, for the parts of the drivers that no other suite reaches."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...runtime import machine
from ...runtime.machine import Config
from ...runtime.vm import Guest
from ..case import Suite, Units
from . import (connectx7, datapath, ethtool, faults, infiniband, management,
               rdma, rig, switchdev, vfs)

CASES = {f"{module.__name__.rpartition('.')[2]}.{each.name}": each
         for module in (ethtool, datapath, management, rdma, vfs, switchdev,
                        connectx7, faults, infiniband)
         for each in vars(module).values()
         if isinstance(each, rig.Recipe)}
VFS = 4


def _adapt(config: Config) -> Config:
    """With VFs, and on Ethernet with a second port for bonds"""
    if "model=connectib" in config.settings:
        return config
    has_vfs = any(text.startswith("vfs=") for text in config.settings)
    return replace(
        config,
        properties=[*config.properties, *([] if has_vfs else [f"vfs={VFS}"])],
        second_netdev=(config.second_netdev if config.infiniband
                       else machine.USER_NETWORK))


def _units(guests: Sequence[Guest]) -> Units:
    for guest in guests:
        shutil.copytree(rig.PROGRAMS, guest.folder, dirs_exist_ok=True)
        guest.check("mount -t debugfs none /sys/kernel/debug; "
                    "mount -t configfs none /sys/kernel/config || true")
    return {name: partial(rig.run, name, recipe, guests)
            for name, recipe in sorted(CASES.items(),
                                       key=lambda each: not each[1].rdma)
            if recipe.suits(guests[0].config)}


SUITE = Suite("our own, through the tools of an operator", _units, nodes=2,
              cores=2, adapt=_adapt,
              provokes={f"{name}$": recipe.provokes
                        for name, recipe in CASES.items()})
