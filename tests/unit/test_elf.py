# SPDX-License-Identifier: GPL-2.0-or-later
"""Finding an instruction in an ELF file, by the code around it."""

import random
import subprocess

import pytest

from mlx5emu.guest import binaries
from mlx5emu.guest.elf import Elf, Site
from mlx5emu.steps import output_of

CODE = random.Random(1).randbytes(3 * 4096)
STORE = 4096 + 0x148
KERNEL, USER = 0xffffffffc0120000, 0x7f0000120000


@pytest.fixture
def module(tmp_path):
    (tmp_path / "code").write_bytes(CODE)
    (tmp_path / "module.s").write_text("""
        .type first, @function; first: .incbin "code", 0, 4096
        .size first, . - first
        .type second, @function; second: .incbin "code", 4096, 4096
        .size second, . - second
        .incbin "code", 8192
        .section .text.unlikely, "ax"
        .type cold, @function; cold: .skip 3 * 4096
        .size cold, . - cold
        .section .modinfo, "a"; .asciz "parm=name=not"; .asciz "name=mine"
        .data; .skip 8; banner: .ascii "hello"; .size banner, 5\n""")
    output_of(["cc", "-c", "module.s", "-o", "other-name.ko"], tmp_path)
    return tmp_path / "other-name.ko"


def site(base, changed=()):
    code = bytearray(CODE[STORE & ~63:][:64])
    for place in changed:
        code[place] ^= 1
    return Site(base + STORE, bytes(code))


@pytest.mark.parametrize("base, changed, found", [
    (KERNEL, (), True), (KERNEL + 0x5000, (), True), (USER, (), True),
    # At another place in its page, it is other code.
    (KERNEL + 64, (), False),
    (KERNEL, range(40, 56), True), (KERNEL, range(40, 57), False),
    (KERNEL, [STORE % 64 + 1], False), (USER, [63], False)])
def test_only_a_kernel_may_have_patched_its_code(module, base, changed, found):
    assert Elf(module).find(site(base, changed)) == [STORE] * found


def test_an_address_belongs_to_no_function_that_ends_before_it(module):
    assert [Elf(module).function_at(address) for address
            in (4095, STORE, 8192)] == ["first+0xfff", "second+0x148", None]


def test_a_copy_has_no_addresses_and_the_same_variables(module, tmp_path):
    output_of(["objcopy", "--change-section-vma", ".modinfo=0x1880", module])
    Elf(module).copy_without_addresses(copy := tmp_path / "copy.ko")
    assert [" 0000000000001880 " in output_of(["readelf", "-SW", file])
            for file in (module, copy)] == [True, False]
    assert Elf(copy).variable("banner") == (8, b"hello")


def test_files_that_cannot_be_read_are_left_out(module, tmp_path):
    subprocess.run(["xz", "--keep", module], check=True)
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(module.read_bytes()[:-100])
    assert binaries.by_name([module, *map(tmp_path.joinpath, [
        f"{module.name}.xz", "empty", "cut", "absent"])]) == {"mine": module}
