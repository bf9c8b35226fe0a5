# SPDX-License-Identifier: GPL-2.0-or-later
"""Build QEMU with the mlx5emu device, and run guests and tests on it."""

SUMMARY = "an emulated ConnectX adapter for QEMU"
