title: "Robustness"
about: >-
  Each document photo of the test set is degraded, morphs and bona fides alike, while every detector keeps its
  threshold. Probes stay as they are.
detectors:
  shipped-single: {model: "shipped:single"}
  shipped-differential: {model: "shipped:differential"}
tests:
  test: {dataset: test, attempts: 1}
robustness:
  jpeg: [90, 70, 50, 30]
  resize: [0.75, 0.5, 0.33]
  blur: [0.5, 1, 2]
  sharpen: [0.5, 1, 2]
  contrast: [0.6, 0.8, 1.25]
  chip: [20, 12]
  print_scan: [1, 2]
