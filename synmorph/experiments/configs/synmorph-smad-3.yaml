title: "SynMorph, Protocol III: single-image detectors"
about: >-
  Models are trained on real and synthetic faces together, and tested on each. Each meets both morph types. Beside
  MIPGAN morphs of real people, the bona fides are reconstructed by the same generator, so that a detector cannot just
  learn what is generated.
detectors:
  morphhrnet:
  xception:
training:
  mixed-ubo:
    data:
      real: {methods: ubo}
      synthetic: {methods: ubo}
  mixed-mipgan:
    data:
      real: {methods: mipgan, bonafide: reconstructed}
      synthetic: {methods: mipgan}
tests:
  real: {dataset: real, methods: [ubo, mipgan]}
  synthetic: {dataset: synthetic, methods: [ubo, mipgan]}
