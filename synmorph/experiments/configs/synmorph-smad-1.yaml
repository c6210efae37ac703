title: "SynMorph, Protocol I: single-image detectors"
about: >-
  Training and test sets hold the same type of data, real or synthetic, and each model meets both morph types. Beside
  MIPGAN morphs of real people, the bona fides are reconstructed by the same generator, so that a detector cannot just
  learn what is generated. real-mipgan-originals goes without that.
detectors:
  morphhrnet:
  xception:
training:
  real-ubo:
    data:
      real: {methods: ubo}
    tests: [real]
  real-mipgan:
    data:
      real: {methods: mipgan, bonafide: reconstructed}
    tests: [real]
  real-mipgan-originals:
    data:
      real: {methods: mipgan}
    tests: [real]
  synthetic-ubo:
    data:
      synthetic: {methods: ubo}
    tests: [synthetic]
  synthetic-mipgan:
    data:
      synthetic: {methods: mipgan}
    tests: [synthetic]
tests:
  real: {dataset: real, methods: [ubo, mipgan]}
  synthetic: {dataset: synthetic, methods: [ubo, mipgan]}
