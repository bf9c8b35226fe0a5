# SPDX-License-Identifier: GPL-2.0-or-later
# QEMU cannot be a subproject, so its own build is driven by scripts/mlx5emu.

project('mlx5emu', version: files('scripts/lib/mlx5emu/VERSION'),
        license: 'GPL-2.0-or-later', meson_version: '>=1.0')

mlx5emu = find_program('scripts/mlx5emu')
settings = {'MLX5EMU_BUILD': meson.current_build_dir()}
if get_option('qemu_src') != ''
  settings += {'MLX5EMU_QEMU_SRC': get_option('qemu_src')}
endif

# Staged by the build, so that installing as root only copies.
stage = meson.current_build_dir() / 'stage'
custom_target('qemu', output: 'qemu-system-x86_64',
              command: [mlx5emu, 'install', stage], env: settings,
              console: true, build_by_default: true, build_always_stale: true)
foreach folder, first : {'include': 'mlx5emu', 'lib': 'mlx5emu', 'share': 'doc'}
  # Meson warns of a folder that is empty when it is configured.
  run_command('mkdir', '-p', stage / folder / first, check: true)
  install_subdir(stage / folder, install_dir: '.')
endforeach
install_symlink('mlx5emu', install_dir: 'bin',
                pointing_to: '../lib/mlx5emu/scripts/mlx5emu')
install_symlink('mlx5emu-qemu', install_dir: 'bin',
                pointing_to: '../lib/mlx5emu/bin/qemu-system-x86_64')

# Each guest has a time limit of its own.
foreach suite : ['lint', 'unit', 'qtest', 'sanitize', 'fuzz', 'guest']
  test(suite, mlx5emu, args: ['test', '--only', suite], env: settings,
       suite: suite, is_parallel: false, timeout: 0)
endforeach
