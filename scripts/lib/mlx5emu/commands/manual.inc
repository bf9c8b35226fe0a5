[DESCRIPTION]
.\" SPDX-License-Identifier: GPL-2.0-or-later
.ds AD l
.ad l
mlx5emu boots a Debian guest with an emulated ConnectX adapter, on which
unmodified mlx5 drivers run, and tells you what a driver did wrong. It needs
no card, no KVM and no root. The first run downloads the guest.
.PP

[EXIT STATUS]
That of the guest's command, or:
.IP 2
The arguments are wrong.
.IP 122
The guest's kernel oopsed or panicked, or a sanitizer reported a bug.
With \-\-strict, also a kernel WARNING.
.IP 123
With \-\-strict, the driver broke a rule. Or check=stop paused the guest.
.IP 124
The time limit passed.
.IP 125
The set-up failed, or the guest stopped. The message names the cause and the
log.

[ENVIRONMENT]
.IP MLX5EMU_ACCEL
kvm or tcg, in place of the trial boot that chooses between them.
.IP MLX5EMU_CACHE
Downloads and guest images (default: \(ti/.cache/mlx5emu).
.IP MLX5EMU_LOGS
As \-\-logs.
.IP MLX5EMU_MIRROR
The Debian mirror (default: the one that apt uses).
.IP MLX5EMU_SAVED_MIB
The room for saved machines (default: 4096). With 0, each guest boots.

[EXAMPLES]
.IP "Show the adapter"
mlx5emu run \-\- ibv_devinfo
.IP "Get a verdict on a module"
mlx5emu demo \-\-strict \-\-module mlx5_ib.ko
.IP "Test a kernel"
mlx5emu suite rdma\-core \-\-kernel \(ti/linux \-\-junit out.xml

[SEE ALSO]
The manual, in share/doc/mlx5emu under the same prefix. The QEMU itself is
.BR mlx5emu\-qemu .
