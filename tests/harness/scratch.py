"""Keeps the tests' files in memory, where there is room.

Every commit still asks for its sync, but one that reaches a disk costs more than the rest of the
request. No test cuts the power, so none can tell the difference. Set TMPDIR to choose a place.
"""

import os
import tempfile

_IN_MEMORY = "/dev/shm"
_BYTES_NEEDED = 4 * 2**30


def keep_in_memory():
    if "TMPDIR" in os.environ or not os.access(_IN_MEMORY, os.W_OK):
        return
    place = os.statvfs(_IN_MEMORY)
    # A container's is small, and may not run the programs that tests build.
    if place.f_bavail * place.f_frsize >= _BYTES_NEEDED and not place.f_flag & os.ST_NOEXEC:
        os.environ["TMPDIR"] = tempfile.tempdir = _IN_MEMORY
