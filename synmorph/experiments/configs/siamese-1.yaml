title: "Siamese MAD, Experiment 1: three backbones trained on synthetic faces"
about: >-
  As with SMDD, training sees only synthetic faces and plain landmark morphs. The benchmark is real people morphed by
  several tools.
detectors:
  # The paper's MobileNetV3 and EfficientNet start from ImageNet-21k, for which timm has neither of these two.
  mobilenet-v2: {detector: siamese, backbone: mobilenetv2_100.ra_in1k}
  mobilenet-v3: {detector: siamese, backbone: mobilenetv3_small_100.lamb_in1k}
  efficientnet-b0: {detector: siamese, backbone: efficientnet_b0.ra_in1k}
training:
  synthetic-opencv:
    data:
      synthetic: {methods: opencv}
tests:
  benchmark: {dataset: real}
  synthetic: {dataset: synthetic}
tsne: true
