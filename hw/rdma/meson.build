subdir('mlx5emu')
