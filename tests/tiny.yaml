# The smallest dataset with every split, kind and method.
identities: {count: 12}
check_models: false
mated:
  ifgs: {count: 1}
  ifgd: {count: 1}
  frpca: {count: 1, bisections: 1}
controls: 1
morphs:
  caps: {mipgan: 0.1}
  mipgan: {steps: 2}
