# SPDX-License-Identifier: GPL-2.0-or-later
"""What rdma-core's crypto tests ask their user for: keys, and ciphertexts."""

import struct
from collections.abc import Sequence

from ..host import deps

# For AES-XTS-128 and AES-XTS-256
KEY, LONG_KEY = bytes(range(32)), bytes(range(64))
DATA_UNIT = 512


def _numbers(kind: str, data: bytes) -> list[int]:
    return [number for number, in struct.iter_unpack(kind, data)]


def details(properties: Sequence[str]) -> dict[str, list[int]]:
    """For an adapter with these properties. OpenSSL works them out."""
    deps.require(deps.CRYPTO)
    from cryptography.hazmat.primitives import keywrap
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    units = [Cipher(algorithms.AES(KEY), modes.XTS(bytes([tweak, *bytes(15)])))
             .encryptor().update(b"c" * DATA_UNIT) for tweak in range(2)]
    found = {
        "plaintext_key": _numbers("<I", KEY),
        "plaintext_256_bits_key": _numbers("<I", LONG_KEY),
        "encrypted_data_for_512_c": _numbers("!Q", units[0]),
        "encrypted_data_for_1024_c": _numbers("!Q", b"".join(units)),
    }
    given = dict(word.partition("=")[::2]
                 for word in ",".join(properties).split(","))
    if "import-kek" in given:
        for name, secret in (("credential", bytes.fromhex(given["credential"])),
                             ("wrapped_key", KEY),
                             ("wrapped_256_bits_key", LONG_KEY)):
            found[name] = _numbers("!Q", keywrap.aes_key_wrap(
                bytes.fromhex(given["import-kek"]), secret))
    return found
