title: "Siamese MAD, Experiment 3: trained on real faces, tested on the same people"
about: >-
  As published, the test set holds new morphs of people who were trained on, and the same bona fide photos.
  siamese-3-disjoint tests the same model on other people.
detectors:
  efficientnet-b0: {detector: siamese, backbone: efficientnet_b0.ra_in1k}
training:
  real-ubo:
    data:
      real: {methods: ubo}
    overlap:
      seen-people: [identity, parent, image]
tests:
  seen-people: {dataset: real, splits: train, methods: [opencv, mipgan]}
tsne: true
