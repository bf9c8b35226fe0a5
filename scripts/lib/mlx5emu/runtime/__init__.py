# SPDX-License-Identifier: GPL-2.0-or-later
"""Running guests, and talking to them and to their QEMU."""
