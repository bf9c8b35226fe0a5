# SPDX-License-Identifier: GPL-2.0-or-later
"""Write to a block device and read it back, until a stop file appears.

Usage: disk_load.py DEVICE FIRST-MIB STOP-FILE. Prints the number of rounds.
"""

import mmap
import os
import random
import sys

SECTOR = 4096
REGION = 4 << 20


def main():
    device, first, stop = sys.argv[1], int(sys.argv[2]) << 20, sys.argv[3]
    disk = os.open(device, os.O_RDWR | os.O_DIRECT)
    rand = random.Random(first)
    # Direct I/O needs aligned buffers.
    expected, found = mmap.mmap(-1, REGION), mmap.mmap(-1, REGION)
    os.pwrite(disk, expected, first)

    rounds = 0
    while not os.path.exists(stop):
        size = SECTOR * rand.choice([1, 2, 5, 64])
        at = SECTOR * rand.randrange((REGION - size) // SECTOR)
        expected[at:at + size] = rand.randbytes(size)
        written = os.pwrite(disk, memoryview(expected)[at:at + size],
                            first + at)
        read = os.preadv(disk, [memoryview(found)[:size]], first + at)
        assert written == read == size
        assert found[:size] == expected[at:at + size]
        rounds += 1

    assert os.preadv(disk, [found], first) == REGION
    assert found[:] == expected[:]
    print(rounds)


if __name__ == "__main__":
    main()
