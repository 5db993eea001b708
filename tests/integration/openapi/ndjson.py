"""Teaches schemathesis NDJSON, where the document's schema is that of one line."""

import json
from typing import Any

import schemathesis

NDJSON = "application/x-ndjson"

schemathesis.serializer.alias(NDJSON, "application/json")


@schemathesis.deserializer(NDJSON)
def last_line(_: schemathesis.DeserializationContext, response: schemathesis.Response) -> Any:
    if not response.content:
        raise NotImplementedError("an empty stream has no line to check")
    return json.loads(response.content.splitlines()[-1])
