title: "SynMorph, Protocol II: differential detectors"
about: >-
  A model trained on real faces is tested on synthetic ones, and the reverse. Each meets both morph types. lmfd and
  distance learn nothing: a training set gives them only their threshold.
detectors:
  ddfr-linear: {detector: ddfr, kernel: linear} # the paper's
  ddfr:
  lmfd:
  distance:
training:
  real-ubo:
    data:
      real: {methods: ubo}
    tests: [ifgd, frpca]
  real-mipgan:
    data:
      real: {methods: mipgan}
    tests: [ifgd, frpca]
  ifgd-ubo:
    data:
      synthetic: {methods: ubo, probes: ifgd, attempts: 1}
    tests: [real]
  ifgd-mipgan:
    data:
      synthetic: {methods: mipgan, probes: ifgd, attempts: 1}
    tests: [real]
  frpca-ubo:
    data:
      synthetic: {methods: ubo, probes: frpca, attempts: 1}
    tests: [real]
  frpca-mipgan:
    data:
      synthetic: {methods: mipgan, probes: frpca, attempts: 1}
    tests: [real]
tests:
  real: {dataset: real, methods: [ubo, mipgan]}
  ifgd: {dataset: synthetic, methods: [ubo, mipgan], probes: ifgd, attempts: 1}
  frpca: {dataset: synthetic, methods: [ubo, mipgan], probes: frpca, attempts: 1}
