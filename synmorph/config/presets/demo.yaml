# A small, complete dataset in a few minutes.
identities: {count: 16, dev: 0.25, test: 0.25}
mated:
  ifgs: {count: 2}
  ifgd: {count: 2}
  frpca: {count: 2}
controls: 1
morphs:
  methods: [ubo, varied, mipgan]
  caps: {mipgan: 0.33}
