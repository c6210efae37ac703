title: "Siamese MAD, Experiment 2: from synthetic faces to real landmark morphs"
about: >-
  The best backbone of Experiment 1, trained in the same way, meets real people's landmark morphs.
detectors:
  efficientnet-b0: {detector: siamese, backbone: efficientnet_b0.ra_in1k}
training:
  synthetic-opencv:
    data:
      synthetic: {methods: opencv}
tests:
  landmark: {dataset: real, methods: [opencv, ubo]}
