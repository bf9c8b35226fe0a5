# SPDX-License-Identifier: GPL-2.0-or-later
"""A program that observes an adapter, and the record of real cards."""
