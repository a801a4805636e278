"""The secret that seals payloads at rest and signs what is handed out, such as receipts."""

import binascii
import hashlib
import hmac
import os
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from postroom.kit.errors import StartupError

_SECRET_BYTES = 32
_KEY_ID_BYTES = 8
_NONCE_BYTES = 12
_MAC_BYTES = 16


class Keys:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._mac_key = self._derive(b"mac")
        self._cipher = lru_cache(maxsize=256)(lambda key_id: AESGCM(self._derive(b"seal" + key_id)))
        self._key_id = lru_cache(maxsize=256)(
            lambda name: self._derive(b"name" + name.encode())[:_KEY_ID_BYTES]
        )
        # Safe to store. It lets a database tell that it is being opened with the wrong secret.
        self.fingerprint = self._derive(b"fingerprint")[:8]

    @classmethod
    def load(cls, path: Path) -> "Keys":
        """Read the key file, making it first if there is none."""
        try:
            if not path.exists():
                _create(path)
            secret = bytes.fromhex(path.read_text("utf-8-sig"))
        except OSError as error:
            raise StartupError(f"Cannot use the key file {path}: {error.strerror}.") from None
        except ValueError:
            secret = b""
        if len(secret) != _SECRET_BYTES:
            raise StartupError(f"{path} is not a key file: it should hold 64 hexadecimal digits.")
        return cls(secret)

    def _derive(self, purpose: bytes) -> bytes:
        return hmac.digest(self._secret, purpose, "sha256")

    def seal(self, plain: bytes, key_name: str = "") -> bytes:
        """Encrypt with a named key. The result is the key's id, a nonce and the ciphertext."""
        key_id, nonce = self._key_id(key_name), os.urandom(_NONCE_BYTES)
        return key_id + nonce + self._cipher(key_id).encrypt(nonce, plain, None)

    def unseal(self, sealed: bytes) -> bytes:
        start = _KEY_ID_BYTES + _NONCE_BYTES
        cipher = self._cipher(sealed[:_KEY_ID_BYTES])
        return cipher.decrypt(sealed[_KEY_ID_BYTES:start], sealed[start:], None)

    def mac(self, data: bytes) -> bytes:
        return hashlib.blake2s(data, key=self._mac_key, digest_size=_MAC_BYTES).digest()

    def issue_token(self, content: bytes, purpose: bytes) -> str:
        """Text that carries `content` and cannot be forged, or used for another purpose."""
        return (self.mac(purpose + b"\0" + content) + content).hex()

    def read_token(self, token: str, purpose: bytes) -> bytes | None:
        """The content of a token that was issued for this purpose, or None."""
        try:
            raw = binascii.unhexlify(token)
        except ValueError:
            return None
        mac, content = raw[:_MAC_BYTES], raw[_MAC_BYTES:]
        return content if hmac.compare_digest(mac, self.mac(purpose + b"\0" + content)) else None


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A temporary file is readable by its owner only. Linking it into place means that services
    # starting together agree on one key, and that none reads half of it.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
        file.write(os.urandom(_SECRET_BYTES).hex() + "\n")
        file.flush()
        os.fsync(file.fileno())
        with suppress(FileExistsError):
            os.link(file.name, path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
