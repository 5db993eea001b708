"""Check Kubernetes manifests against the Kubernetes schemas, and KEDA's against its CRDs."""

import argparse
import sys
from pathlib import Path
from typing import Any

import jsonschema
import kubernetes_validate  # type: ignore[import-untyped]
import yaml

KUBERNETES = "1.34"


def closed(schema: dict[str, Any]) -> dict[str, Any]:
    """Refuse unknown fields, as kubectl does. A CRD's schema alone lets them pass."""
    if "items" in schema:
        return schema | {"items": closed(schema["items"])}
    if "properties" in schema:
        fields = {name: closed(field) for name, field in schema["properties"].items()}
        return schema | {"properties": fields, "additionalProperties": False}
    return schema


def custom_schemas(folder: Path) -> dict[tuple[str, str], dict[str, Any]]:
    """By `apiVersion` and `kind`."""
    specs = [yaml.safe_load(path.read_bytes())["spec"] for path in folder.glob("*.yaml")]
    return {
        (f"{spec['group']}/{version['name']}", spec["names"]["kind"]): closed(
            version["schema"]["openAPIV3Schema"]
        )
        for spec in specs
        for version in spec["versions"]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crds", type=Path, help="a folder of custom resource definitions")
    parser.add_argument("manifests", type=Path, help="what `kubectl kustomize` wrote")
    args = parser.parse_args()

    schemas = custom_schemas(args.crds)
    resources = list(yaml.safe_load_all(args.manifests.read_bytes()))
    for resource in resources:
        try:
            if schema := schemas.get((resource["apiVersion"], resource["kind"])):
                jsonschema.validate(resource, schema)
            else:
                kubernetes_validate.validate(resource, KUBERNETES, strict=True)
        except jsonschema.ValidationError as error:
            name = f"{resource['kind']} {resource['metadata']['name']}"
            sys.exit(f"{name}: {error.json_path}: {error.message}")
    print(f"{len(resources)} resources are valid")


if __name__ == "__main__":
    main()
