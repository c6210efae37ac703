"""Describe an export in Croissant 1.0, the MLCommons format for the metadata of datasets."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from synmorph.datasets.exporting.card import Description

CROISSANT = "croissant.json"

_TERMS = """citeAs column extract field fileObject fileProperty fileSet format includes isLiveDataset jsonPath key md5
parentField path recordSet references regex repeated replace samplingRate separator source subField transform
equivalentProperty"""
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_MEDIA = {"png": "image/png", "jpg": "image/jpeg"}

Node = dict[str, Any]


def croissant(description: Description, tables: Mapping[str, pa.Table]) -> str:
    """`images` has a record for each image. It holds the image itself too, unless the images lie in shards."""
    suffix, schema = description.encoding.suffix, next(iter(tables.values())).schema
    distribution = [_file_set("tables", "application/x-parquet", list(tables))]
    fields = {
        column.name: _field(f"images/{column.name}", kind, "tables", column=column.name)
        for column in schema
        if (kind := _data_type(column.type)) and column.name.isidentifier()
    }
    record_sets = []
    if description.layout.container == "path":
        distribution.append(_file_set("image-files", _MEDIA[suffix], [f"*/*.{suffix}", f"*/*/*.{suffix}"]))
        path = _field("files/path", "sc:Text", "image-files", fileProperty="fullpath")
        content = _field("files/image", "sc:ImageObject", "image-files", fileProperty="content")
        record_sets.append(_record_set("files", "The image files.", [path, content]))
        fields["path"]["references"] = {"field": {"@id": "files/path"}}
        fields["image"] = content | {
            "@id": "images/image",
            "name": "image",
            "source": {"field": {"@id": "files/image"}},
        }
    else:
        distribution.append(_file_set("shards", "application/x-tar", ["*.tar"]))
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": description.title.lower().replace(" ", "-"),
        "description": description.summary,
        "license": description.terms[1],
        "citeAs": description.bibtex(),
        "version": "1.0.0",
        "distribution": distribution,
        "recordSet": [_record_set("images", "A record for each image.", list(fields.values())), *record_sets],
    }
    return json.dumps(document, indent=2) + "\n"


def _file_set(name: str, media: str, includes: list[str]) -> Node:
    return {"@type": "cr:FileSet", "@id": name, "name": name, "encodingFormat": media, "includes": includes}


def _record_set(name: str, description: str, fields: list[Node]) -> Node:
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "description": description, "field": fields}


def _field(key: str, kind: str, file_set: str, **extract: str) -> Node:
    source = {"fileSet": {"@id": file_set}, "extract": extract}
    return {"@type": "cr:Field", "@id": key, "name": key.partition("/")[2], "dataType": kind, "source": source}


def _data_type(kind: pa.DataType) -> str | None:
    kinds = {
        "sc:Text": pa.types.is_string(kind) or pa.types.is_large_string(kind),
        "sc:Integer": pa.types.is_integer(kind),
        "sc:Float": pa.types.is_floating(kind),
        "sc:Boolean": pa.types.is_boolean(kind),
    }
    return next((name for name, fits in kinds.items() if fits), None)
