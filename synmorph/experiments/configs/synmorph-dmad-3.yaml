title: "SynMorph, Protocol III: differential detectors"
about: >-
  Models are trained on real and synthetic faces together, and tested on each. Each meets both morph types. lmfd and
  distance learn nothing: a training set gives them only their threshold.
detectors:
  ddfr-linear: {detector: ddfr, kernel: linear} # the paper's
  ddfr:
  lmfd:
  distance:
training:
  mixed-ifgd-ubo:
    data:
      real: {methods: ubo}
      synthetic: {methods: ubo, probes: ifgd, attempts: 1}
    tests: [real, ifgd]
  mixed-ifgd-mipgan:
    data:
      real: {methods: mipgan}
      synthetic: {methods: mipgan, probes: ifgd, attempts: 1}
    tests: [real, ifgd]
  mixed-frpca-ubo:
    data:
      real: {methods: ubo}
      synthetic: {methods: ubo, probes: frpca, attempts: 1}
    tests: [real, frpca]
  mixed-frpca-mipgan:
    data:
      real: {methods: mipgan}
      synthetic: {methods: mipgan, probes: frpca, attempts: 1}
    tests: [real, frpca]
tests:
  real: {dataset: real, methods: [ubo, mipgan]}
  ifgd: {dataset: synthetic, methods: [ubo, mipgan], probes: ifgd, attempts: 1}
  frpca: {dataset: synthetic, methods: [ubo, mipgan], probes: frpca, attempts: 1}
