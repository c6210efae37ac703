title: "Siamese MAD, Experiment 3 with disjoint identities"
about: >-
  The model of siamese-3, tested on people it has never seen.
detectors:
  efficientnet-b0: {detector: siamese, backbone: efficientnet_b0.ra_in1k}
training:
  real-ubo:
    data:
      real: {methods: ubo}
tests:
  benchmark: {dataset: real}
tsne: true
