title: "SynMorph, Protocol I: differential detectors"
about: >-
  Training and test sets hold the same type of data, real or synthetic, and each model meets both morph types. lmfd
  and distance learn nothing: a training set gives them only their threshold.
detectors:
  ddfr-linear: {detector: ddfr, kernel: linear} # the paper's
  ddfr:
  lmfd:
  distance:
training:
  real-ubo:
    data:
      real: {methods: ubo}
    tests: [real]
  real-mipgan:
    data:
      real: {methods: mipgan}
    tests: [real]
  ifgd-ubo:
    data:
      synthetic: {methods: ubo, probes: ifgd, attempts: 1}
    tests: [ifgd]
  ifgd-mipgan:
    data:
      synthetic: {methods: mipgan, probes: ifgd, attempts: 1}
    tests: [ifgd]
  frpca-ubo:
    data:
      synthetic: {methods: ubo, probes: frpca, attempts: 1}
    tests: [frpca]
  frpca-mipgan:
    data:
      synthetic: {methods: mipgan, probes: frpca, attempts: 1}
    tests: [frpca]
tests:
  real: {dataset: real, methods: [ubo, mipgan]}
  ifgd: {dataset: synthetic, methods: [ubo, mipgan], probes: ifgd, attempts: 1}
  frpca: {dataset: synthetic, methods: [ubo, mipgan], probes: frpca, attempts: 1}
