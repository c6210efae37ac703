title: "Siamese MAD, Experiment 4: synthetic faces with a share of real ones"
about: >-
  The paper adds real bona fides, about a fifth of that class, and no real morphs. mixed adds both. Each set's share
  of real images is a setting.
detectors:
  efficientnet-b0: {detector: siamese, backbone: efficientnet_b0.ra_in1k}
training:
  mixed-bonafide:
    data:
      synthetic: {methods: opencv}
      real: {methods: [], share: 0.2}
  mixed:
    data:
      synthetic: {methods: opencv}
      real: {methods: opencv, share: 0.2}
tests:
  benchmark: {dataset: real}
  synthetic: {dataset: synthetic}
tsne: true
