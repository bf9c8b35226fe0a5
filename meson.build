# SPDX-License-Identifier: GPL-2.0-or-later
# QEMU cannot be a subproject, so its own build is driven by scripts/mlx5emu.

project('mlx5emu', license: 'GPL-2.0-or-later', meson_version: '>=1.0')

mlx5emu = find_program('scripts/mlx5emu')
settings = {'MLX5EMU_BUILD': meson.current_build_dir()}
if get_option('qemu_src') != ''
  settings += {'MLX5EMU_QEMU_SRC': get_option('qemu_src')}
endif

custom_target('qemu', output: 'qemu-system-x86_64',
              command: [mlx5emu, 'build'], env: settings, console: true,
              build_by_default: true, build_always_stale: true)

# Each guest has a time limit of its own.
foreach suite : ['lint', 'unit', 'qtest', 'sanitize', 'fuzz', 'guest']
  test(suite, mlx5emu, args: ['test', '--only', suite], env: settings,
       suite: suite, is_parallel: false, timeout: 0)
endforeach
