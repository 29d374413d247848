"""Signed statements about the chain: checkpoints, and the owner's word that a trim was meant."""

import re
import time
from dataclasses import dataclass
from typing import Any, Literal, Self

from eco_audit_chain.records import VERSION, Link, Record

Purpose = Literal["checkpoint", "trim"]

HEX32 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class Statement:
    """At `signed_at`, the holder of `public_key` had a chain in which `link` stood."""

    purpose: Purpose
    link: Link
    signed_at: int
    public_key: str
    signature: str

    @classmethod
    def sign(cls, purpose: Purpose, link: Link, seed: bytes) -> Self:
        key, now = _private_key(seed), int(time.time())
        public_key = key.public_key().public_bytes_raw().hex()
        return cls(purpose, link, now, public_key, key.sign(_message(purpose, link, now)).hex())

    @classmethod
    def check(cls, purpose: Purpose, data: Any) -> Self | None:
        """The statement in `data`, if the key that it names did sign it. Trust in that key is up to you."""
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            link = Link(int(data["entry_id"]), data["current_hash"].encode())
            key, signature = bytes.fromhex(data["public_key"]), bytes.fromhex(data["signature"])
            found = cls(purpose, link, int(data["signed_at"]), key.hex(), signature.hex())
            Ed25519PublicKey.from_public_bytes(key).verify(
                signature, _message(purpose, link, found.signed_at)
            )
        except (InvalidSignature, ValueError, TypeError, KeyError, AttributeError):
            return None
        return found if found.as_json() == data else None

    def as_json(self) -> Record:
        return {
            "v": VERSION,
            "purpose": self.purpose,
            "entry_id": self.link.entry_id,
            "current_hash": self.link.hash.decode(),
            "signed_at": self.signed_at,
            "public_key": self.public_key,
            "signature": self.signature,
        }


def public_key_of(seed: bytes) -> str:
    key: bytes = _private_key(seed).public_key().public_bytes_raw()
    return key.hex()


def _private_key(seed: bytes) -> Any:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    return Ed25519PrivateKey.from_private_bytes(seed)


def _message(purpose: Purpose, link: Link, signed_at: int) -> bytes:
    return b"eco-audit %d %b %d %b %d" % (VERSION, purpose.encode(), link.entry_id, link.hash, signed_at)
