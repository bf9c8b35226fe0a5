# SPDX-License-Identifier: GPL-2.0-or-later
"""Sum vectors over all MPI ranks, and compare with the sum made here."""

import socket
from array import array

from mpi4py import MPI

# These take UCX's inline, copied and rendezvous protocols.
LENGTHS = [1, 500, 200_000]


def vector(rank, length):
    return array("q", (index * 7 ** (rank + 1) + 1 for index in range(length)))


def main():
    world = MPI.COMM_WORLD
    for length in LENGTHS:
        total = array("q", bytes(8 * length))
        world.Allreduce(vector(world.rank, length), total)
        parts = [vector(rank, length) for rank in range(world.size)]
        assert list(total) == [sum(column) for column in zip(*parts)]
    print(f"{socket.gethostname()}: right sums of {world.size} ranks")


if __name__ == "__main__":
    main()
