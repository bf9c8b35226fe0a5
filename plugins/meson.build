# SPDX-License-Identifier: GPL-2.0-or-later
# This file is part of QEMU's build, where this folder is mlx5emu-plugins.

if get_option('plugins')
  # QEMU 11 has moved qemu-plugin.h.
  mlx5emu_api = meson.project_source_root() / 'include/plugins'
  if not fs.is_dir(mlx5emu_api)
    mlx5emu_api = meson.project_source_root() / 'include/qemu'
  endif
  shared_module('mlx5emu-coverage', 'coverage.c', dependencies: glib,
                c_args: '-I' + mlx5emu_api)
endif
