# SynMorph's own recipe (arXiv 2409.05595). docs/papers.md lists what the paper leaves open.
models: {generator: stylegan2, recogniser: vggface2, pose: img2pose}
identities:
  count: 2350
  dev: 0.0638 # 75 of each gender
  test: 0.0851 # 100 of each gender
  truncation: 0.7
  neutral: {backdrop: null, redness: null, yellowness: null}
  at_most: {glasses: null, headwear: null, company: null, clutter: null, blur: null} # the paper only filters
  distinct: false
  steering: 0
  patience: 50000
passport: {max_mouth_opening: 9, min_sharpness: 0}
mated:
  ifgs: {count: 63, edits: {smile: 0, backdrop: 0, redness: 0, yellowness: 0}, jitter: 0, attempts: 1}
  ifgd: {count: 90, edits: {pitch: 0, backdrop: 0, redness: 0, yellowness: 0}, jitter: 0, attempts: 1, gate: 0}
  frpca: {count: 55, bisections: 4}
controls: 0
pairs: {train: 50, dev: null, test: null}
morphs:
  methods: [ubo, mipgan]
  any_parent: false
  balance: false
  keep_backdrop: false
  caps: {mipgan: null}
  mipgan:
    {steps: 150, learning_rate: 0.03, recogniser: arcface, perceptual: vgg16, perceptual_weight: 0.0002,
     size: 1024, exact_every: 1, batch: 8}
  projection_steps: 1000
  projection: {recogniser: arcface, perceptual: vgg16, perceptual_weight: 0.0002, size: 1024, exact_every: 1}
