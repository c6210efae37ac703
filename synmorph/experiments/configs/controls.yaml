title: "Sanity checks"
about: >-
  Whether the figures come from morphing. Models trained on shuffled labels, and a classifier that sees no pixel,
  should have an AUC near 0.5.
detectors:
  siamese:
  ddfr:
  lmfd:
  distance:
training:
  synthetic-ubo:
    data:
      synthetic: {methods: ubo, probes: ifgd, attempts: 1}
  shuffled:
    data:
      synthetic: {methods: ubo, probes: ifgd, attempts: 1}
    shuffle_labels: true
tests:
  synthetic: {dataset: synthetic, methods: [ubo, mipgan], probes: ifgd, attempts: 1}
controls: [metadata, self_morph, kinds]
