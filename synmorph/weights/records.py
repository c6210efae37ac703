"""Every pretrained file that synmorph can use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelRecord:
    """One pretrained file, and where its publisher offers it.

    `source` is an address (`.bz2` and `.zip` are unpacked), or `pip:` and a requirement.
    `sha256` and `size` describe the unpacked file, as far as they are published: `sha256` may be a prefix.
    """

    name: str
    role: str
    filename: str
    size: int | None
    sha256: str | None
    publisher: str
    licence: str
    source: str
    default: bool = True
    by_hand: bool = False
    """Whether `source` is a page for people, which no program can download from."""
    mirrors: tuple[str, ...] = ()
    """The publisher's other addresses for the same file, which are tried in turn if `source` fails."""

    def accepts(self, sha256: str) -> bool:
        return sha256.startswith(self.sha256 or "")


HUGGING_FACE = "https://huggingface.co"
_OPENCV_ZOO = "https://github.com/opencv/opencv_zoo/raw/main/models"
_DLIB_MODELS = "https://github.com/davisking/dlib-models/raw/master"
_DLIB_FILES = "https://dlib.net/files"
_FACENET = "https://github.com/timesler/facenet-pytorch"
_DEEPFACE = "https://github.com/serengil/deepface_models/releases/download/v1.0"

DEEPFACE_FILES = {
    "ArcFace": "arcface_weights.pth",
    "Facenet": "facenet_weights.pth",
    "VGG-Face": "vgg_face_weights.pth",
    "Facenet512": "facenet512_weights.pth",
    "GhostFaceNet": "ghostfacenet_v1.pth",
    "OpenFace": "openface_weights.pth",
    "DeepID": "deepid_weights.pth",
    "DeepFace": "VGGFace2_DeepFace_weights_val-0.9034.pth",
}
"""What deepface calls each model of its torch back end, and that model's file."""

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
        source=f"{HUGGING_FACE}/opencv/face_recognition_sface/resolve/main/face_recognition_sface_2021dec_int8bq.onnx",
        mirrors=(f"{_OPENCV_ZOO}/face_recognition_sface/face_recognition_sface_2021dec_int8bq.onnx",),
    ),
    ModelRecord(
        name="yunet",
        role="face detector",
        filename="face_detection_yunet_2023mar_int8bq.onnx",
        size=122_489,
        sha256="49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
        publisher="opencv/opencv_zoo",
        licence="MIT",
        source=f"{HUGGING_FACE}/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar_int8bq.onnx",
        mirrors=(f"{_OPENCV_ZOO}/face_detection_yunet/face_detection_yunet_2023mar_int8bq.onnx",),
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
        mirrors=(f"{_DLIB_FILES}/shape_predictor_68_face_landmarks.dat.bz2",),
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
        mirrors=(f"{_DLIB_FILES}/dlib_face_recognition_resnet_model_v1.dat.bz2",),
    ),
    ModelRecord(
        name="resnet18",
        role="perceptual loss, texture",
        filename="resnet18.a1_in1k.safetensors",
        size=46_807_446,
        sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        publisher="timm",
        licence="Apache-2.0; ImageNet's research terms may apply",
        source=f"{HUGGING_FACE}/timm/resnet18.a1_in1k/resolve/main/model.safetensors",
    ),
    ModelRecord(
        name="efficientnet-b0",
        role="detector backbone",
        filename="efficientnet_b0.ra_in1k.safetensors",
        size=21_355_344,
        sha256="d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
        publisher="timm",
        licence="Apache-2.0; ImageNet's research terms may apply",
        source=f"{HUGGING_FACE}/timm/efficientnet_b0.ra_in1k/resolve/main/model.safetensors",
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
    ModelRecord(
        name="vggface2",
        role="recogniser",
        filename="20180402-114759-vggface2.pt",
        size=None,
        sha256=None,
        publisher="timesler/facenet-pytorch",
        licence="MIT; VGGFace2's terms may apply",
        source=f"{_FACENET}/releases/download/v2.2.9/20180402-114759-vggface2.pt",
        default=False,
    ),
    *(
        ModelRecord(
            name=f"mtcnn-{stage}",
            role="face detector",
            filename=f"{stage}.pt",
            size=size,
            sha256=sha256,
            publisher="timesler/facenet-pytorch",
            licence="MIT",
            source=f"{_FACENET}/raw/787da06156087cd6b616fe6608213722bddc30cd/data/{stage}.pt",
            default=False,
        )
        for stage, size, sha256 in [
            ("pnet", 28_570, "a2a71925e0b9996a42f63e47efc1ca19043e69558b5c523b978d611dfae49c8f"),
            ("rnet", 403_147, "bbb937de72efc9ef83b186c49f5f558467a1d7e3453a8ece0d71a886633f6a86"),
            ("onet", 1_559_269, "165bfbe42940416ccfb977545cf0e976d5bf321f67083ae2aaaa5c764280118d"),
        ]
    ),
    ModelRecord(
        name="arcface",
        role="recogniser",
        filename="w600k_r50.onnx",
        size=None,
        sha256="4c06341c33c2ca1f86781dab0e829f88ad5b64be9fba56e56bc9ebdefc619e43",
        publisher="deepinsight/insightface",
        licence="non-commercial research",
        source="https://github.com/deepinsight/insightface/releases/download/v0.7/buffalo_l.zip",
        default=False,
    ),
    *(
        ModelRecord(
            name=name,
            role="pose",
            filename=filename,
            size=None,
            sha256=None,
            publisher="vitoralbiero/img2pose",
            licence="non-commercial (CC BY-NC 4.0)",
            source="https://github.com/vitoralbiero/img2pose/wiki/Model-Zoo",
            default=False,
            by_hand=True,
        )
        for name, filename in [
            ("img2pose", "img2pose_v1.pth"),
            ("img2pose-mean", "WIDER_train_pose_mean_v1.npy"),
            ("img2pose-stddev", "WIDER_train_pose_stddev_v1.npy"),
        ]
    ),
    ModelRecord(
        name="vgg16",
        role="perceptual loss",
        filename="vgg16-397923af.pth",
        size=None,
        sha256="397923af",
        publisher="pytorch/vision",
        licence="BSD-3-Clause; ImageNet's research terms may apply",
        source="https://download.pytorch.org/models/vgg16-397923af.pth",
        default=False,
    ),
    ModelRecord(
        name="faceqnet",
        role="quality",
        filename="FaceQnet_v1.h5",
        size=None,
        sha256=None,
        publisher="uam-biometrics/FaceQnet",
        licence="none stated",
        source="https://github.com/uam-biometrics/FaceQnet/releases/download/v1.0/FaceQnet_v1.h5",
        default=False,
    ),
    *(
        ModelRecord(
            name=f"deepface-{model.lower()}",
            role="recogniser",
            filename=filename,
            size=None,
            sha256=None,
            publisher="serengil/deepface_models",
            licence="the original model's; see deepface",
            source=f"{_DEEPFACE}/{filename}",
            default=False,
        )
        for model, filename in DEEPFACE_FILES.items()
    ),
]

RECORDS = {record.name: record for record in _RECORDS}
