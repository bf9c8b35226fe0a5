# SPDX-License-Identifier: GPL-2.0-or-later
"""Setting up the host: its packages, Debian's archive, and QEMU's build."""
