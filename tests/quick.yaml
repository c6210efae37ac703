# Four people and two morphs, at one render each: nobody is steered, and hardly anyone is rejected.
identities: {count: 4, steering: 0, distinct: false, min_distance: 0.05}
passport: {max_angle: 30, min_eye_opening: 0, max_bridge_edge: 99, max_mouth_opening: 9, min_sharpness: 0}
check_models: false
mated:
  kinds: []
  max_distance: 1
  ifgs: {count: 1}
  ifgd: {count: 1, gate: 1}
  frpca: {count: 1, bisections: 0, max_deviations: 1}
controls: 0
morphs:
  methods: [ubo]
  mipgan: {steps: 1}
