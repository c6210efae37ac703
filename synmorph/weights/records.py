"""Every pretrained file that synmorph can use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelRecord:
    """`source` is the publisher's address (`.bz2` is unpacked), or `pip:` and a requirement.

    `sha256` and `size` describe the unpacked file.
    """

    name: str
    role: str
    filename: str
    size: int
    sha256: str
    publisher: str
    licence: str
    source: str
    default: bool = True


_OPENCV_ZOO = "https://github.com/opencv/opencv_zoo/raw/main/models"
_DLIB_MODELS = "https://github.com/davisking/dlib-models/raw/master"

_RECORDS = [
    ModelRecord(
        name="mobilestylegan",
        role="generator",
        filename="random_face-2021.7.21.1-py3-none-any.whl",
        size=37_588_926,
        sha256="e5d10e2be7df63f06123855ec591ca35dcb1d059eba47ddcb175d7d26b4019b5",
        publisher="Sergei Belousov (bes-dev/random_face)",
        licence="non-commercial (holds NVIDIA's mapping network)",
        source="pip:random-face==2021.7.21.1",
    ),
    ModelRecord(
        name="sface",
        role="recogniser",
        filename="face_recognition_sface_2021dec_int8bq.onnx",
        size=10_667_852,
        sha256="fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
        publisher="opencv/opencv_zoo",
        licence="Apache-2.0",
        source=f"{_OPENCV_ZOO}/face_recognition_sface/face_recognition_sface_2021dec_int8bq.onnx",
    ),
    ModelRecord(
        name="yunet",
        role="face detector",
        filename="face_detection_yunet_2023mar_int8bq.onnx",
        size=122_489,
        sha256="49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
        publisher="opencv/opencv_zoo",
        licence="MIT",
        source=f"{_OPENCV_ZOO}/face_detection_yunet/face_detection_yunet_2023mar_int8bq.onnx",
    ),
    ModelRecord(
        name="dlib-landmarks",
        role="landmarks",
        filename="shape_predictor_68_face_landmarks.dat",
        size=99_693_937,
        sha256="fbdc2cb80eb9aa7a758672cbfdda32ba6300efe9b6e6c7a299ff7e736b11b92f",
        publisher="davisking/dlib-models",
        licence="non-commercial (trained on iBUG 300-W)",
        source=f"{_DLIB_MODELS}/shape_predictor_68_face_landmarks.dat.bz2",
    ),
    ModelRecord(
        name="dlib",
        role="recogniser",
        filename="dlib_face_recognition_resnet_model_v1.dat",
        size=22_466_066,
        sha256="55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
        publisher="davisking/dlib-models",
        licence="CC0-1.0",
        source=f"{_DLIB_MODELS}/dlib_face_recognition_resnet_model_v1.dat.bz2",
    ),
    ModelRecord(
        name="resnet18",
        role="perceptual loss",
        filename="resnet18.a1_in1k.safetensors",
        size=46_807_446,
        sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        publisher="timm",
        licence="Apache-2.0; ImageNet's research terms may apply",
        source="https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors",
    ),
    ModelRecord(
        name="stylegan2",
        role="generator",
        filename="ffhq.pkl",
        size=381_624_121,
        sha256="a205a346e86a9ddaae702e118097d014b7b8bd719491396a162cca438f2f524c",
        publisher="NVlabs/stylegan2-ada-pytorch",
        licence="non-commercial (NVIDIA Source Code License)",
        source="https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/ffhq.pkl",
        default=False,
    ),
]

RECORDS = {record.name: record for record in _RECORDS}
