"""Prints whether a mail's DKIM signature verifies. Usage: verify_dkim.py MAIL NAME RECORD"""

import sys
from pathlib import Path

import dkim  # type: ignore[import-untyped]

mail, record_name, record = sys.argv[1:]


def look_up(name: bytes, timeout: int) -> bytes | None:
    """Stands in for the DNS, which has only the one record."""
    return record.encode() if name.decode() == record_name else None


print(dkim.verify(Path(mail).read_bytes(), dnsfunc=look_up))
