"""The delivery service's tables of postroom.toml. Every one is optional.

Only this file can name code to run or a folder to write to. A caller of the API cannot.
"""

from pathlib import Path

from postroom.kit.config import Section


class Http(Section, frozen=True):
    # The SigningCertURL of envelopes, for verifiers that insist on a particular host.
    certificate_url: str | None = None
    # The authorities that HTTPS servers are checked against, in place of the system's.
    ca_bundle: Path | None = None


class Providers(Section, frozen=True):
    http: Http = Http()
