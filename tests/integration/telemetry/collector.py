"""An OTLP/HTTP collector on loopback. Prints its port, and then one JSON span a line."""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


def show(export: ExportTraceServiceRequest) -> None:
    for group in export.resource_spans:
        resource = {it.key: it.value.string_value for it in group.resource.attributes}
        for span in (span for scope in group.scope_spans for span in scope.spans):
            failed = span.status.code == Status.STATUS_CODE_ERROR
            fields = {
                "service": resource["service.name"],
                "name": span.name,
                "kind": Span.SpanKind.Name(span.kind),
                "trace": span.trace_id.hex(),
                "id": span.span_id.hex(),
                "parent": span.parent_span_id.hex(),
                "start": span.start_time_unix_nano,
                "end": span.end_time_unix_nano,
                "error": span.status.message if failed else None,
                "attributes": {it.key: it.value.string_value for it in span.attributes},
            }
            print(json.dumps(fields), flush=True)


class Collector(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if (self.path, self.headers["content-type"]) != ("/v1/traces", "application/x-protobuf"):
            self.send_response(HTTPStatus.NOT_FOUND)
        elif self.headers["x-api-key"] != sys.argv[1]:
            self.send_response(HTTPStatus.UNAUTHORIZED)
        else:
            show(ExportTraceServiceRequest.FromString(body))
            self.send_response(HTTPStatus.OK)
        self.end_headers()


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
