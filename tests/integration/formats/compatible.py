"""Prints whatever keeps either of two Avro schemas from reading the other's records."""

import sys

from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from avro.schema import parse

checker = ReaderWriterCompatibilityChecker()  # type: ignore[no-untyped-call]
one, other = (parse(text) for text in sys.argv[1:])
for reader, writer in (one, other), (other, one):
    result = checker.get_compatibility(reader, writer)
    if result.compatibility is not SchemaCompatibilityType.compatible:
        print(", ".join(sorted(result.messages)) or "incompatible")
