"""Read the weights out of an OpenVINO graph (XML and raw bytes) without OpenVINO."""

import zipfile
from dataclasses import dataclass
from xml.etree import ElementTree

import torch
from torch import Tensor


@dataclass(frozen=True)
class Constant:
    name: str
    consumer: str
    """This is the type of the layer that takes it."""
    value: Tensor


def read_constants(archive: zipfile.ZipFile, stem: str) -> list[Constant]:
    """Return the float32 constants of the graph in `stem`.xml and `stem`.bin, in the graph's order."""
    graph = ElementTree.fromstring(archive.read(f"{stem}.xml"))
    data = bytearray(archive.read(f"{stem}.bin"))
    layers = {layer.attrib["id"]: layer for layer in graph.iterfind("layers/layer")}
    consumers = {edge.attrib["from-layer"]: layers[edge.attrib["to-layer"]] for edge in graph.iterfind("edges/edge")}
    constants = []
    for key, layer in layers.items():
        place = layer.find("data[@element_type='f32'][@offset]")
        if place is not None:
            shape = [int(side.text or "") for side in layer.iterfind("output/port/dim")]
            count, offset = int(place.attrib["size"]) // 4, int(place.attrib["offset"])
            value = torch.frombuffer(data, dtype=torch.float32, count=count, offset=offset).reshape(shape)
            constants.append(Constant(layer.attrib["name"], consumers[key].attrib["type"], value))
    return constants
