# SPDX-License-Identifier: GPL-2.0-or-later
"""Making what a guest boots: its kernel and its root file system."""
