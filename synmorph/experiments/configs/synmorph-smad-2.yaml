title: "SynMorph, Protocol II: single-image detectors"
about: >-
  A model trained on real faces is tested on synthetic ones, and the reverse. Each meets both morph types. Beside
  MIPGAN morphs of real people, the bona fides are reconstructed by the same generator, so that a detector cannot just
  learn what is generated.
detectors:
  morphhrnet:
  xception:
training:
  real-ubo:
    data:
      real: {methods: ubo}
    tests: [synthetic]
  real-mipgan:
    data:
      real: {methods: mipgan, bonafide: reconstructed}
    tests: [synthetic]
  synthetic-ubo:
    data:
      synthetic: {methods: ubo}
    tests: [real]
  synthetic-mipgan:
    data:
      synthetic: {methods: mipgan}
    tests: [real]
tests:
  real: {dataset: real, methods: [ubo, mipgan]}
  synthetic: {dataset: synthetic, methods: [ubo, mipgan]}
